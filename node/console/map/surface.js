// The map on the screen: a backdrop that is seldom painted, and layers over it that can be drawn in every frame.

import { on } from "../core/bus.js";
import { h } from "../core/dom.js";
import { t } from "../core/i18n.js";
import { Backdrop, prepare } from "./backdrop.js";
import { View } from "./camera.js";
import { listen } from "./gestures.js";

/** @typedef {import("./camera.js").Point} Point */

/**
 * What a layer has under a pixel.
 * @typedef {object} Hit
 * @property {string} [label] shown beside the pointer
 * @property {string} [cursor]
 * @property {() => void} [pick] on a click, a tap, or Enter at the centre
 * @property {(pixel: Point) => void} [drag] if it has this, dragging moves it and not the map
 * @property {() => void} [drop]
 */

/**
 * @typedef {object} Layer
 * @property {(ctx: CanvasRenderingContext2D, view: View) => void} draw in CSS pixels; `view.project` places a position
 * @property {(pixel: Point, view: View) => Hit | null} [hit] the topmost layer is asked first
 * @property {HTMLElement[]} [elements] they lie over the map for as long as the layer does
 * @property {(event: KeyboardEvent) => boolean} [key] says whether it used the key
 */

const GLIDE_MS = 260;
/** The map counts as moving for this long after its last move. */
const SETTLE_MS = 120;
export const calm = matchMedia("(prefers-reduced-motion: reduce)");

export class Surface {
  view = new View();
  /** Where the mouse is, while it is over the map. @type {Point | null} */
  pointer = null;
  /** Told of each new view. @type {(view: View) => void} */
  onmove = () => {};
  /** Told when a map that is on the screen changes its size. @type {() => void} */
  onresize = () => {};
  /** From the bottom up. @type {Layer[]} */
  layers = [];
  /** Holds the layers' own elements, apart from the surface and its gestures. */
  extras = h("div");
  #overlay = h("canvas");
  #tip = h("div", { class: "map-tip", hidden: true });
  #frame = 0;
  #movedAt = 0;
  /** @type {{from: View, to: View, began: number} | null} */
  #glide = null;
  /** A box that was to be fitted before the map had a size. @type {(() => void) | null} */
  #whenSized = null;

  /** @param {import("./backdrop.js").Painter} painter @param {AbortSignal} signal */
  constructor(painter, signal) {
    this.signal = signal;
    this.backdrop = new Backdrop(painter);
    const props = { class: "map-surface", tabindex: 0, role: "application", "aria-label": t("nav.map") };
    this.element = h("div", props, this.backdrop.canvases, this.#overlay, h("i", "crosshair"), this.#tip);
    const observer = new ResizeObserver(([{ contentRect }]) => {
      if (!contentRect.width || !contentRect.height) return;
      const hadSize = this.view.width > 0;
      this.#set(this.view.resized(contentRect.width, contentRect.height));
      if (hadSize) this.onresize();
      else this.#whenSized?.();
    });
    observer.observe(this.element);
    signal.addEventListener("abort", () => observer.disconnect());
    on("theme", () => this.repaint(), signal);
    listen(this);
  }

  /** Puts a layer on top, until its signal ends. @param {Layer} layer @param {AbortSignal} [signal] */
  add(layer, signal) {
    this.layers.push(layer);
    this.extras.append(...(layer.elements ?? []));
    signal?.addEventListener("abort", () => {
      for (const element of layer.elements ?? []) element.remove();
      this.layers = this.layers.filter((it) => it !== layer);
      this.redraw();
    });
    this.redraw();
  }

  /** Draws the layers in the next frame, and leaves the backdrop be. Calling it from `draw` animates. */
  redraw() {
    if (this.#frame) return;
    this.#frame = requestAnimationFrame(() => this.#render());
    this.element.dataset.settled = "false";
  }

  /** Paints the backdrop again too. */
  repaint() {
    this.backdrop.stale = true;
    this.redraw();
  }

  /** @param {Point} pixel */
  hit(pixel) {
    for (const layer of this.layers.toReversed()) {
      const hit = layer.hit?.(pixel, this.view);
      if (hit) return hit;
    }
    return null;
  }

  /** @param {Point | null} pixel */
  hover(pixel) {
    const hit = pixel && this.hit(pixel);
    this.pointer = pixel;
    this.element.style.cursor = hit?.cursor ?? "";
    this.#tip.hidden = !hit?.label;
    if (pixel && hit?.label) {
      this.#tip.textContent = hit.label;
      const shift = pixel[0] > this.view.width / 2 ? "calc(-100% - 12px)" : "14px";
      this.#tip.style.transform = `translate(${pixel[0]}px, ${pixel[1] + 14}px) translateX(${shift})`;
    }
    this.redraw();
  }

  /** Where the map will be when it comes to rest. */
  get target() {
    return this.#glide?.to ?? this.view;
  }

  /** @param {View} view */
  jump(view) {
    this.#glide = null;
    this.#set(view);
  }

  /** @param {View} to */
  glide(to) {
    if (calm.matches) return this.jump(to);
    this.#glide = { from: this.view, to, began: performance.now() };
    this.redraw();
  }

  /** @param {import("./camera.js").Box} box @param {{share?: number, at?: "once"}} [options] */
  fit(box, { share, at } = {}) {
    if (!this.view.width) this.#whenSized = () => this.jump(this.view.fitted(box, share));
    else if (at) this.jump(this.view.fitted(box, share));
    else this.glide(this.view.fitted(box, share));
  }

  /** @param {View} view */
  #set(view) {
    this.view = view;
    this.#movedAt = performance.now();
    this.onmove(view);
    this.redraw();
  }

  #render() {
    const now = performance.now();
    if (this.#glide) {
      const { from, to, began } = this.#glide;
      const done = 1 - (1 - Math.min((now - began) / GLIDE_MS, 1)) ** 3;
      // The width in sight changes evenly, so every point travels in a straight line.
      const mix = (/** @type {number} */ a, /** @type {number} */ b) => a + (b - a) * done;
      this.#set(this.view.centred([mix(from.x, to.x), mix(from.y, to.y)], 1 / mix(1 / from.scale, 1 / to.scale)));
      if (done === 1) this.#glide = null;
    }
    this.#frame = 0;
    if (this.signal.aborted || !this.view.width) return;
    const busy = this.backdrop.advance(this.view, now - this.#movedAt < SETTLE_MS) || this.#glide !== null;
    const ctx = prepare(this.#overlay, this.view);
    for (const layer of this.layers) {
      ctx.save();
      layer.draw(ctx, this.view);
      ctx.restore();
    }
    this.element.dataset.settled = String(!busy);
    if (busy) this.redraw();
  }
}
