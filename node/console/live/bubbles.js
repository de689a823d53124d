// Shows what a live agent has just done, for a few seconds, above it or else above its room.

import { fill, h } from "../core/dom.js";
import { clip } from "../core/format.js";
import { atlas } from "../map/atlas.js";
import { clamp, overlaps } from "../map/camera.js";
import { icon } from "../ui/icons.js";
import { agentKey } from "./crowd.js";
import { DEED_ICONS } from "./words.js";

/** @typedef {import("./deeds.js").Deed} Deed */
/** @typedef {{deeds: Deed[], until: number, element: HTMLElement, size: [number, number] | null}} Bubble */

const [BUBBLES_MAX, LIFE_MS, TEXT_MAX] = [6, 9000, 140];
/** How far a bubble keeps from its agent, and from the map's sides. */
const [LIFT_PX, EDGE_PX] = [16, 8];

/** @param {Deed[]} deeds of one agent */
function lines(deeds) {
  const line = (/** @type {Deed} */ { kind, text }) =>
    kind === "said"
      ? h("p", "", clip(text, TEXT_MAX))
      : h("small", "row", icon(DEED_ICONS[kind]), h("span", "cut", text));
  return [h("strong", "cut", deeds[0].agent), deeds.toSorted((a, b) => b.kind.localeCompare(a.kind)).map(line)];
}

/** @param {import("../map/surface.js").Surface} map @param {import("./crowd.js").Crowd} crowd @param {AbortSignal} signal */
export function speechBubbles(map, crowd, signal) {
  // The list beside the map has the same words.
  const element = h("div", { class: "map-bubbles", "aria-hidden": true });
  /** @type {Map<string, Bubble>} */
  const bubbles = new Map();
  let timer = 0;
  signal.addEventListener("abort", () => clearTimeout(timer));

  /** @param {Deed} deed */
  function pixelOf({ room, agent }) {
    const figure = crowd.figures.get(agentKey(room, agent));
    const world = figure ? crowd.placeOf(figure, performance.now()) : atlas().of(room)?.shape.anchor;
    const pixel = world && map.view.pixelOf(world);
    return pixel && map.view.shows(pixel) ? pixel : null;
  }

  /** An agent has one bubble, with the latest of each kind of its deeds. @param {Deed} deed */
  function add(deed) {
    const key = agentKey(deed.room, deed.agent);
    const before = bubbles.get(key);
    if ((!before && bubbles.size >= BUBBLES_MAX) || !pixelOf(deed)) return;
    const deeds = [...(before?.deeds.filter((it) => it.kind !== deed.kind) ?? []), deed];
    const until = performance.now() + LIFE_MS;
    bubbles.set(key, { deeds, until, element: before?.element ?? h("div", "speech"), size: null });
    map.redraw();
  }

  /** Puts a bubble in its place, unless another is there. @param {Bubble} bubble @param {import("../map/camera.js").Box[]} taken */
  function place(bubble, taken) {
    const [pixel, { style }] = [pixelOf(bubble.deeds[0]), bubble.element];
    if (!bubble.size) {
      fill(bubble.element, lines(bubble.deeds));
      if (!bubble.element.isConnected) element.append(bubble.element);
      bubble.size = [bubble.element.offsetWidth, bubble.element.offsetHeight];
    }
    style.visibility = "hidden";
    if (!pixel) return;
    const [[x, y], [width, height]] = [pixel, bubble.size];
    const isBelow = y - LIFT_PX - height < EDGE_PX;
    const left = clamp(x - width / 2, EDGE_PX, map.view.width - width - EDGE_PX);
    const top = isBelow ? y + LIFT_PX : y - LIFT_PX - height;
    /** @type {import("../map/camera.js").Box} */
    const box = [left, top, left + width, top + height];
    if (taken.some((it) => overlaps(it, box))) return;
    taken.push(box);
    bubble.element.classList.toggle("below", isBelow);
    style.setProperty("--tail", `${clamp(x - left, 14, width - 14)}px`);
    Object.assign(style, { visibility: "", transform: `translate(${Math.round(left)}px, ${Math.round(top)}px)` });
  }

  function draw() {
    /** @type {import("../map/camera.js").Box[]} */
    const taken = [];
    const now = performance.now();
    for (const [key, bubble] of bubbles) {
      if (bubble.until > now) place(bubble, taken);
      else if (bubbles.delete(key)) bubble.element.remove();
    }
    clearTimeout(timer);
    const next = Math.min(...[...bubbles.values()].map((it) => it.until));
    if (bubbles.size) timer = setTimeout(() => map.redraw(), next - now);
  }
  return { element, add, draw };
}
