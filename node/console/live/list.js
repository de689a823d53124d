// The live layer in words, for the keyboard and for screen readers: who is in sight, and what agents have done.

import { h, keyed, show } from "../core/dom.js";
import { clip } from "../core/format.js";
import { t } from "../core/i18n.js";
import { fullNameOf } from "../core/places.js";
import { href } from "../core/router.js";
import { icon } from "../ui/icons.js";
import { ago, folded, section } from "../ui/parts.js";
import { keyOf } from "./crowd.js";
import { deeds } from "./deeds.js";
import { DEED_ICONS, mark, stay } from "./words.js";

/** @typedef {import("./crowd.js").Figure} Figure */
/** @typedef {import("./deeds.js").Deed} Deed */

const [LISTED_MAX, TEXT_MAX] = [12, 400];
/** Going to a figure zooms in at least this far. */
const CLOSE_M_PER_PX = 1;

/** @param {Deed} deed @returns {Part<Deed>} */
function deedRow({ kind, agent, room, text, time, task }) {
  const words = clip(text, TEXT_MAX);
  const body = h(
    "div",
    "grow",
    h("div", "row between", h("strong", "cut", t(`live.${kind}`, { agent })), h("small", "", ago(time))),
    h("p", "", task ? h("a", { href: href("board", task) }, words) : kind === "emitted" ? h("code", "", words) : words),
    h("p", "hint cut", fullNameOf(room)),
  );
  return { element: h("li", "", icon(DEED_ICONS[kind]), body) };
}

/** @param {import("../map/surface.js").Surface} map @param {Figure} figure @returns {Part<Figure>} */
function figureRow(map, figure) {
  let { to } = figure;
  function goTo() {
    const there = map.target.centred(to);
    map.glide(there.zoomed(Math.max(there.metresPerPixel / CLOSE_M_PER_PX, 1)));
  }
  const button = h("button", { type: "button", onclick: goTo });
  /** @param {Figure} latest */
  function update({ info, to: latest }) {
    const note = [info.room ? fullNameOf(info.room) : t("live.outside"), stay(info)].filter(Boolean).join(" · ");
    to = latest;
    show(button, note, () => [mark(info), h("span", "cut", info.entity), h("small", "cut", note)]);
  }
  return { element: h("li", "", button), update };
}

/** @param {import("../map/surface.js").Surface} map @param {import("./crowd.js").Crowd} crowd @param {AbortSignal} signal */
export function liveList(map, crowd, signal) {
  const [count, note, more] = [h("span", "muted"), h("p", { class: "hint", role: "status" }), h("p", "hint")];
  const [figureRows, deedRows] = [h("ul", "live-figures"), h("ol", "live-deeds")];
  const syncFigures = keyed(
    figureRows,
    (/** @type {Figure} */ it) => keyOf(it.info),
    (it) => figureRow(map, it),
    signal,
  );
  const syncDeeds = keyed(deedRows, (/** @type {Deed} */ it) => it.id, deedRow, signal);
  const [present, done] = [section(t("live.present"), figureRows, more), section(t("live.deeds"), deedRows)];
  const details = folded(
    [h("strong", "", t("live.title")), count],
    h("div", { class: "scroller stack", tabindex: 0 }, present, done),
  );
  const element = h(
    "section",
    { class: "map-live floating", "aria-label": t("live.title"), hidden: true },
    details,
    note,
  );

  function update() {
    const inSight = [...crowd.figures.values()].filter((it) => map.target.shows(map.target.pixelOf(it.to)));
    // It stays once it has come, so that it does not vanish under someone who is using it.
    element.hidden &&= !inSight.length && !deeds().length;
    count.textContent = t("live.inSight", { count: inSight.length });
    const caveat = crowd.isStale ? t("live.stale") : crowd.isCut && t("live.cut", { count: crowd.figures.size });
    show(note, caveat, () => caveat);
    if (!details.open) return;
    // Those nearest the centre are listed by name, which keeps their rows still while they move.
    const listed = inSight.slice(0, LISTED_MAX).sort((a, b) => keyOf(a.info).localeCompare(keyOf(b.info)));
    syncFigures(listed);
    syncDeeds(deeds());
    more.textContent = inSight.length > LISTED_MAX ? t("common.more", { count: inSight.length - LISTED_MAX }) : "";
    [present.hidden, done.hidden] = [!listed.length, !deeds().length];
  }
  details.addEventListener("toggle", update);
  return { element, update };
}
