// Keeps a picture of the scene, so that moving the map costs the same however much is on it.
//
// The picture is somewhat larger than the screen, and is moved and stretched by CSS. Its successor is painted on a
// second canvas, a slice in each frame, and takes its place when it is whole.

import { h } from "../core/dom.js";

/** @typedef {import("./camera.js").View} View */
/** @typedef {(ctx: CanvasRenderingContext2D, view: View) => Iterator<unknown>} Painter */

const MARGIN_PX = 160;
/** How far a moving map may stretch its picture before another is begun. */
const STRETCH_MAX = 1.4;

/** Sizes and clears a canvas, to be drawn on in CSS pixels. @param {HTMLCanvasElement} canvas @param {View} view */
export function prepare(canvas, { width, height }) {
  const ratio = Math.min(devicePixelRatio, 2);
  const size = { width: Math.round(width * ratio), height: Math.round(height * ratio) };
  if (canvas.width !== size.width || canvas.height !== size.height) Object.assign(canvas, size);
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const ctx = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  ctx.reset();
  ctx.scale(ratio, ratio);
  return ctx;
}

export class Backdrop {
  #front = h("canvas", "picture");
  #back = h("canvas", "picture behind");
  /** What the front canvas was painted for. @type {View | null} */
  #painted = null;
  /** @type {{view: View, slices: Iterator<unknown>} | null} */
  #job = null;
  /** Whether the scene has changed since the last picture was begun. */
  stale = true;
  canvases = [this.#front, this.#back];

  /** @param {Painter} painter */
  constructor(painter) {
    this.painter = painter;
  }

  /**
   * Does one frame's work.
   * @param {View} view
   * @param {boolean} moving
   * @returns {boolean} whether it needs another frame
   */
  advance(view, moving) {
    if (!this.#job && (this.stale || !this.#suits(view, moving))) {
      const wide = view.resized(view.width + 2 * MARGIN_PX, view.height + 2 * MARGIN_PX);
      this.#job = { view, slices: this.painter(prepare(this.#back, wide), wide) };
      this.stale = false;
    }
    if (this.#job?.slices.next().done) {
      [this.#front, this.#back, this.#painted, this.#job] = [this.#back, this.#front, this.#job.view, null];
      this.#front.classList.remove("behind");
      this.#back.classList.add("behind");
    }
    if (this.#painted) {
      const [x, y] = view.pixelOf(this.#painted.worldAt([-MARGIN_PX, -MARGIN_PX]));
      this.#front.style.transform = `translate(${x}px, ${y}px) scale(${view.scale / this.#painted.scale})`;
    }
    return this.stale || this.#job !== null || this.#painted !== view;
  }

  /** @param {View} view @param {boolean} moving */
  #suits(view, moving) {
    const painted = this.#painted;
    if (!painted || !moving) return painted === view;
    const [left, top, right, bottom] = view.box;
    const corners = [painted.pixelOf([left, top]), painted.pixelOf([right, bottom])];
    return view.scale / painted.scale < STRETCH_MAX && corners.every((it) => painted.shows(it, MARGIN_PX * 0.7));
  }
}
