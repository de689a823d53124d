// Turns the mouse, fingers and keys into moves of the map, and into picks and drags of its layers.

import { clamp } from "./camera.js";

/** @typedef {import("./camera.js").Point} Point */
/** @typedef {import("./surface.js").Surface} Surface */

/** A press that strays no further than this is a click. */
const SLOP_PX = 5;
const [KEY_STEP_PX, FINE_STEP_PX] = [64, 8];
/** @type {Record<string, Point | undefined>} */
const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
/** @type {Record<string, number | undefined>} */
const ZOOMS = { "+": 2, "=": 2, "-": 0.5, _: 0.5 };

/** @param {Point} a @param {Point} b */
export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

/** @param {Point} a @param {Point} b @returns {Point} */
export const midway = (a, b) => [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2];

/** @param {Surface} map */
export function listen(map) {
  const { element } = map;
  /** @type {Map<number, Point>} */
  const pressed = new Map();
  /** @type {{start: Point, hit: import("./surface.js").Hit | null, moved: boolean} | null} */
  let press = null;

  /** @param {MouseEvent} event @returns {Point} */
  function pixelOf(event) {
    const { left, top } = element.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  element.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    const start = pixelOf(event);
    element.setPointerCapture(event.pointerId);
    pressed.set(event.pointerId, start);
    if (press?.moved) press.hit?.drop?.();
    press = pressed.size === 1 ? { start, hit: map.hit(start), moved: false } : { start, hit: null, moved: true };
  });

  element.addEventListener("pointermove", (event) => {
    const [now, before] = [pixelOf(event), pressed.get(event.pointerId)];
    if (!press || !before) return event.pointerType === "touch" ? undefined : map.hover(now);
    if (!press.moved && distance(now, press.start) < SLOP_PX) return;
    press.moved = true;
    pressed.set(event.pointerId, now);
    map.hover(null);
    const other = [...pressed].find(([id]) => id !== event.pointerId)?.[1];
    const [dx, dy] = [now[0] - before[0], now[1] - before[1]];
    if (other) {
      const spread = distance(now, other) / Math.max(distance(before, other), 1);
      map.jump(map.view.panned(dx / 2, dy / 2).zoomed(spread, midway(now, other)));
    } else if (press.hit?.drag) press.hit.drag(now);
    else map.jump(map.view.panned(dx, dy));
  });

  /** @param {PointerEvent} event */
  function release(event) {
    if (!pressed.delete(event.pointerId) || pressed.size || !press) return;
    const { hit, moved } = press;
    press = null;
    if (moved) hit?.drop?.();
    else if (event.type === "pointerup") hit?.pick?.();
    map.hover(null);
  }
  element.addEventListener("pointerup", release);
  element.addEventListener("pointercancel", release);
  element.addEventListener("pointerleave", () => map.hover(null));

  /** @param {WheelEvent} event */
  function wheel(event) {
    event.preventDefault();
    // A pinch on a touchpad comes as a wheel with Control held, in much smaller steps.
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1);
    map.jump(map.view.zoomed(2 ** (-clamp(pixels, -200, 200) / 300), pixelOf(event)));
  }
  element.addEventListener("wheel", wheel, { passive: false });

  element.addEventListener("keydown", (event) => {
    if (map.layers.toReversed().some((layer) => layer.key?.(event))) return event.preventDefault();
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const [arrow, zoom, step] = [ARROWS[event.key], ZOOMS[event.key], event.shiftKey ? FINE_STEP_PX : KEY_STEP_PX];
    if (arrow) map.glide(map.target.panned(arrow[0] * step, arrow[1] * step));
    else if (zoom) map.glide(map.target.zoomed(zoom));
    else if (event.key === "Enter") {
      map.jump(map.target);
      map.hit(map.view.centre)?.pick?.();
    } else return;
    map.hover(null);
    event.preventDefault();
  });
}
