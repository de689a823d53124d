// The inbox: conversations that are with the staff, and all others, so that any can be taken over.

import { list } from "../core/api.js";
import { on } from "../core/bus.js";
import { fill, h, keyed, show } from "../core/dom.js";
import { t } from "../core/i18n.js";
import { refresher, succession } from "../core/pace.js";
import { fullNameOf } from "../core/places.js";
import { href } from "../core/router.js";
import { session } from "../core/session.js";
import { pager } from "../ui/pager.js";
import { ago, badge, segmented } from "../ui/parts.js";
import { empty, failure, loading } from "../ui/states.js";
import { customerOf, thread } from "./thread.js";

const PAGE = 50;

/** @param {AbortSignal} signal @returns {Mounted} */
export function inboxView(signal) {
  const [rows, status, detail] = [h("ul", "rows"), h("div", "", loading(4)), h("div", "detail")];
  let [mode, chosen] = ["human", ""];
  /** @type {Api.Conversation[]} */
  let shown = [];

  /** @param {Api.Conversation} first @returns {Part<Api.Conversation>} */
  function row(first) {
    const link = h("a", { href: href("inbox", first.id) });
    /** @param {Api.Conversation} it */
    const update = (it) => {
      link.ariaCurrent = it.id === chosen ? "true" : null;
      show(link, [it, fullNameOf(it.room), mode], () => [
        h("div", "row between", h("strong", "cut", customerOf(it)), h("small", "", ago(it.updated_at))),
        h(
          "div",
          "row between",
          h("small", "cut", fullNameOf(it.room)),
          !mode && it.mode === "human" && badge(t("inbox.human"), "waiting"),
        ),
        it.mode === "human" && it.handover?.reason && h("p", "clamp", it.handover.reason),
      ]);
    };
    return { element: h("li", "", link), update };
  }
  const sync = keyed(rows, (/** @type {Api.Conversation} */ it) => it.id, row, signal);

  /** @type {ReturnType<typeof pager<string>>} */
  const pages = pager(() => refresh());
  async function load() {
    const asked = { network: session.network, mode, cursor: pages.cursor };
    /** @type {Api.Page<Api.Conversation>} */
    const { items, next } = await list("v1/conversations", asked, PAGE, signal);
    if (asked.mode !== mode || asked.cursor !== pages.cursor) return;
    shown = items;
    sync(items);
    pages.settle(next, items.length);
    const kind = mode ? "human" : "all";
    fill(status, !items.length && !next && empty("inbox", t(`inbox.empty.${kind}`), t(`inbox.emptyText.${kind}`)));
  }
  const refresh = refresher(load, (error) => shown.length || fill(status, failure(error, refresh)), signal, 500);
  on("event", ({ type }) => /^(message|conversation)\./.test(type) && refresh(), signal);
  on(["resync", "places"], refresh, signal);

  /** @type {[string, string][]} */
  const filters = [
    ["human", t("inbox.human")],
    ["", t("inbox.all")],
  ];
  const filter = segmented(t("inbox.filter"), filters, mode, (it) => {
    mode = it;
    pages.reset();
  });
  const head = h("header", "", h("h1", "", t("nav.inbox")), filter);
  const element = h(
    "div",
    "split",
    h("div", "master", head, h("div", { class: "scroller", tabindex: -1 }, rows, status, pages.element)),
    detail,
  );
  const nextThread = succession(signal);
  return {
    element,
    go({ rest }) {
      chosen = rest;
      const life = nextThread();
      element.classList.toggle("opened", !!rest);
      detail.replaceChildren(rest ? thread(rest, life) : empty("chat", t("inbox.pick"), t("inbox.pickText")));
      sync(shown);
    },
  };
}
