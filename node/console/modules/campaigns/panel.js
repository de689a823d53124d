// The campaigns that are for a room: its own, its community's and the network's.

import { get, list, post } from "../../core/api.js";
import { on } from "../../core/bus.js";
import { fill, h, show } from "../../core/dom.js";
import { dateTime, number } from "../../core/format.js";
import { isWithin, session } from "../../core/session.js";
import { ask } from "../../ui/dialog.js";
import { listing } from "../../ui/listing.js";
import { ago, badge, button } from "../../ui/parts.js";
import { failure, loading } from "../../ui/states.js";
import { audienceName, reachNotice } from "./audience.js";
import { writeCampaign } from "./form.js";
import { t } from "./words.js";

/** A page shows the room's among this many of the network's campaigns. */
const [SCANNED, PAGE] = [200, 5];
const TONES = { waiting: "waiting", active: "running", done: "done", cancelled: "" };

/** @param {Api.Campaign} it @param {string} room */
function terms({ room: place, area, on_entering, channel, at, cron, until, next_at, delivering }, room) {
  // A time with no offset is on each subscriber's clock. Read and written on this one, it keeps its digits.
  const time = at && (at.endsWith("Z") ? dateTime(at) : t("campaigns.atLocal", { time: dateTime(at) }));
  return [
    badge(audienceName(place ?? "", room), "", "person"),
    badge(t(`campaigns.channel.${channel}`), "", "inbox"),
    area && badge(t("campaigns.inArea"), "", "shape"),
    on_entering && badge(t("campaigns.onEntering"), "", "rooms"),
    time && badge(time, "", "clock"),
    cron && badge(h("code", "", cron), "", "clock"),
    cron && next_at && badge(t("campaigns.next", { time: dateTime(next_at) })),
    until && badge(t("campaigns.ends", { time: dateTime(until) })),
    delivering && badge(t("campaigns.delivering"), "running"),
  ];
}

/** @param {Api.Campaign} it */
function counts({ counts, channel, state }) {
  const names = /** @type {const} */ (["sent", "read", "held", "quiet", "capped", "opted_out"]);
  const hasBegun = state === "active" || state === "done";
  const shown = names.filter(
    (it) => counts[it] || (hasBegun && (it === "sent" || (it === "read" && channel === "inbox"))),
  );
  return shown.map((it) =>
    h("div", "", h("small", "", t(`campaigns.count.${it}`)), h("strong", "", number(counts[it]))),
  );
}

/** @param {Api.Campaign} it @param {() => void} changed @param {AbortSignal} signal */
function decisions({ id, title, state, delivering }, changed, signal) {
  /** @param {string} action */
  const decide = (action) => post(`v1/campaigns/${id}/${action}`, {}).then(changed);
  function approve() {
    const reach = h("div", "", loading(1));
    get(`v1/campaigns/${id}/reach`, {}, signal).then(
      (it) => fill(reach, reachNotice(it)),
      (error) => signal.aborted || fill(reach, failure(error)),
    );
    const options = { title: t("campaigns.approveTitle"), action: t("campaigns.approve"), signal };
    ask(options, [h("strong", "", title), reach], () => decide("approve"));
  }
  function cancel() {
    const options = { title: t("campaigns.cancelTitle"), action: t("campaigns.cancelAction"), danger: true, signal };
    ask(options, [h("strong", "", title), h("p", "", t("campaigns.cancelText"))], () => decide("cancel"));
  }
  return [
    state === "waiting" && button(t("campaigns.approve"), approve, "small primary"),
    (state === "waiting" || state === "active" || delivering) && button(t("campaigns.cancel"), cancel, "small"),
  ];
}

/** @type {Module["panel"]} */
export function campaignsPanel({ path }, signal) {
  let isSending = false;
  /** @param {string} [cursor] @returns {Promise<Api.Page<Api.Campaign>>} */
  async function read(cursor) {
    /** @type {Api.Page<Api.Campaign>} */
    const { items, next } = await list(
      "v1/campaigns",
      { room: session.me?.scope || session.network, cursor },
      SCANNED,
      signal,
    );
    const own = items.filter((it) => it.room && isWithin(path, it.room));
    isSending = own.some((it) => it.state === "active" || it.delivering);
    // This list's cursor is the id of the last campaign seen.
    return { items: own.slice(0, PAGE), next: own.length > PAGE ? own[PAGE - 1].id : next };
  }
  /** @param {Api.Campaign} first @param {AbortSignal} life @returns {Part<Api.Campaign>} */
  function row({ title, text, created_at }, life) {
    const [state, tags, figures, buttons] = [h("span"), h("div", "row wrap"), h("div", "figures"), h("div", "row")];
    const head = h("header", "row wrap", h("h4", "", title), state, h("small", "", ago(created_at)));
    return {
      element: h("li", "campaign", h("div", "grow", head, h("p", "passage", text), tags), figures, buttons),
      update(it) {
        show(state, it.state, () => badge(t(`campaigns.state.${it.state}`), TONES[it.state]));
        show(tags, [it, audienceName(it.room ?? "", path)], () => terms(it, path));
        show(figures, [it.counts, it.state], () => counts(it));
        show(buttons, it.state, () => decisions(it, all.refresh, life));
      },
    };
  }
  const all = listing({ kind: "campaigns", read, row, vacant: () => t("campaigns.none") }, signal);
  on("module", (it) => it.type === "campaign.changed" && all.refresh(), signal);
  // Counts change without an event.
  on("tick", () => isSending && all.refresh(), signal);
  on(["resync", "places", "pulse"], all.refresh, signal);
  const write = button(t("campaigns.new"), () => writeCampaign(path, all.reset, signal), "", "plus");
  return {
    element: h("div", "stack", h("div", "row wrap between", h("p", "muted", t("campaigns.lead")), write), all.element),
  };
}
