// A visitor's subscription and inbox, on the public chat page.

import { get, list, post } from "../../core/api.js";
import { on } from "../../core/bus.js";
import { addStyles, fill, h, show } from "../../core/dom.js";
import { dateTime } from "../../core/format.js";
import { refresher } from "../../core/pace.js";
import { badge, button } from "../../ui/parts.js";
import { attempt, loading } from "../../ui/states.js";
import { t } from "./words.js";

addStyles(new URL("styles.css", import.meta.url));

/** Each letter that is marked as read costs one of the visitor's requests. */
const [LISTED_MAX, MARKED_MAX] = [50, 10];

/** @param {Api.Letter} letter @param {boolean} isNew */
function letterRow({ title, text, sent_at }, isNew) {
  const head = h("div", "row between", h("h3", "", title), isNew && badge(t("campaigns.unread"), "accent"));
  return h("li", "surface inset letter", head, h("p", "", text), h("small", "", dateTime(sent_at)));
}

/** @type {Extra} */
export const news = {
  name: "campaigns",
  icon: "bell",
  title: () => t("campaigns.news"),
  events: ["inbox.message", "subscription.*"],
  make({ network, here, nameOf, report, trouble }, signal) {
    const [offer, errors, status, inbox] = [h("div", "stack offer"), h("div"), h("div", "", loading(2)), h("div")];
    const element = h("div", "stack", offer, errors, status, inbox);
    /** Those that were unread when the inbox was opened stay marked until it is opened again. @type {Set<string>} */
    const fresh = new Set();

    /** @param {string} label @param {string} kind @param {string} path @param {() => object} body */
    const action = (label, kind, path, body) =>
      button(label, () => attempt(offer, errors, () => post(path, body()).then(refresh), trouble), kind);
    function joining() {
      const { room, position } = here();
      return { room, location: position && { lon: position[0], lat: position[1] }, rejoin: true };
    }
    /** @param {Api.Subscriber} [own] */
    async function showOffer(own) {
      const [{ room, modules }, rooms] = [here(), own?.rooms ?? []];
      const isOut = !!own?.opted_out_at;
      const isOffered = modules.includes("campaigns") && (isOut || !rooms.includes(room));
      const [place, ...names] = await Promise.all([isOffered ? nameOf(room) : "", ...(isOut ? [] : rooms).map(nameOf)]);
      show(offer, [place, names, isOut], () => [
        isOut && h("p", "", t("campaigns.optedOut")),
        names.length > 0 && h("p", "", t("campaigns.subscribed", { place: names.join(", ") })),
        isOffered && h("p", "", t("campaigns.offer", { place })),
        h(
          "div",
          "row wrap",
          isOffered && action(t("campaigns.subscribe"), "primary", "v1/subscriptions", joining),
          names.length > 0 && action(t("campaigns.optOut"), "", "v1/opt-outs", () => ({ room: network })),
        ),
      ]);
    }
    async function load() {
      /** @type {[Api.Page<Api.Subscriber>, Api.Page<Api.Letter>]} */
      const [own, { items }] = await Promise.all([
        get("v1/subscriptions", { room: network }, signal),
        list("v1/inbox", { room: network }, LISTED_MAX, signal),
      ]);
      await showOffer(own.items[0]);
      const unread = items.filter((it) => !it.read_at);
      for (const it of unread) fresh.add(it.id);
      fill(status, !items.length && h("p", "vacant", t("campaigns.noLetters")));
      show(
        inbox,
        [items.map((it) => it.id), [...fresh]],
        () =>
          items.length > 0 &&
          h(
            "ul",
            "stack",
            items.map((it) => letterRow(it, fresh.has(it.id))),
          ),
      );
      const seen = element.isConnected ? unread.slice(0, MARKED_MAX) : [];
      await Promise.all(seen.map((it) => post(`v1/inbox/${it.id}/read`, {})));
      report({ count: unread.length - seen.length, hasRecords: items.length > 0 || !!own.items[0]?.rooms.length });
    }
    const refresh = refresher(load, (error) => fill(status, trouble(error, refresh)), signal);
    on("module", (it) => /^(inbox|subscription)\./.test(it.type) && refresh(), signal);
    on("resync", refresh, signal);
    function opened() {
      fresh.clear();
      refresh();
    }
    return { element, opened };
  },
};
