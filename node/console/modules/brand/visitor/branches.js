// Lets a visitor share a location, or pick a branch.

import { get, hasCode, list } from "../../../core/api.js";
import { fill, h } from "../../../core/dom.js";
import { locale } from "../../../core/i18n.js";
import { locate } from "../../../core/locate.js";
import { refresher } from "../../../core/pace.js";
import { networkPath } from "../../../core/session.js";
import { unturned } from "../../../core/unseen.js";
import { icon } from "../../../ui/icons.js";
import { badge, button } from "../../../ui/parts.js";
import { attempt, loading, notice } from "../../../ui/states.js";
import { trouble } from "./trouble.js";
import { t } from "./words.js";

const LISTED_MAX = 8;
/** Typing costs at most a request a second, which is as fast as a visitor's rate refills. */
const SEARCH_REST_MS = 1000;

/** @param {import("../../../core/api.js").Query} query @param {AbortSignal} signal @returns {Promise<Api.Page<Api.Branch>>} */
export const findBranches = (query, signal) => list(networkPath("communities"), query, LISTED_MAX, signal);

/** @param {number} metres */
function distance(metres) {
  const maximumFractionDigits = metres < 10_000 ? 1 : 0;
  return (metres / 1000).toLocaleString(locale(), { style: "unit", unit: "kilometer", maximumFractionDigits });
}

/**
 * @param {(place: import("../../../chat/transcript.js").Where) => void} picked
 * @param {(() => void) | null} back
 * @param {AbortSignal} signal
 */
export function branchPicker(picked, back, signal) {
  const [rows, notes] = [h("div", "stack", loading(3)), h("div")];
  const label = t("visit.search");
  const search = h("input", { type: "search", maxlength: 200, placeholder: label, "aria-label": label });
  /** @type {{lon?: number, lat?: number}} */
  let near = {};
  /** @param {Api.Branch} branch */
  function row({ path, name, distance_m, open }) {
    const cells = [
      h("span", "cut grow", unturned(name)),
      open !== null && badge(t(open ? "room.open" : "room.closed"), open ? "done" : ""),
      distance_m !== null && h("small", "", distance(distance_m)),
      icon("right"),
    ];
    return h(
      "li",
      "",
      button(cells, () => picked({ path })),
    );
  }
  async function load() {
    const { items, next } = await findBranches({ q: search.value.trim(), ...near }, signal);
    const found = h("ul", { class: "branches", "aria-label": t("visit.branches") }, items.map(row));
    fill(rows, items.length ? found : h("p", "vacant", t("visit.noMatch")), next && h("p", "hint", t("visit.more")));
  }
  const refresh = refresher(load, (error) => fill(rows, trouble(error, refresh)), signal, SEARCH_REST_MS);
  search.addEventListener("input", refresh);

  async function useLocation() {
    const [lon, lat] = await locate();
    try {
      await get(networkPath("route"), { lon, lat }, signal);
      picked({ position: [lon, lat] });
    } catch (error) {
      if (!hasCode(error, "outside_network", "place_needed")) throw error;
      [near, search.value] = [{ lon, lat }, ""];
      fill(notes, Object.assign(notice("info", t("visit.outside")), { role: "status" }));
      refresh();
    }
  }
  const here = button(t("chat.locate"), () => attempt(here, notes, useLocation, trouble), "primary", "locate");
  return h(
    "section",
    { class: "stack chooser", "aria-label": t("visit.where"), tabindex: -1 },
    h("div", "row between", h("h2", "", t("visit.where")), back && button(t("common.back"), back, "quiet small")),
    here,
    notes,
    h("div", "picker", icon("search"), search),
    rows,
  );
}
