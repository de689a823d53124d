// A border that is being drawn or reshaped, with its history for undoing.

import { crossingOf, isFlat, opened } from "./rings.js";

/** @typedef {{ring: Api.Position[], at: number}} Corner */

const UNDO_MAX = 100;

export class Sketch {
  /** @type {{polygons: Api.Polygons, drawing: boolean}[]} */
  #history = [];
  /** @type {Corner | null} */
  selected = null;
  /** @type {Api.Position | null} */
  crossing = null;

  /** @param {Api.Polygons | null} polygons with none, it begins by drawing @param {() => void} changed */
  constructor(polygons, changed) {
    this.polygons = polygons ? opened(polygons) : [[[]]];
    /** Whether clicks add corners to its one, unfinished ring. */
    this.drawing = !polygons;
    this.changed = changed;
  }

  get rings() {
    return this.polygons.flat();
  }

  get isTouched() {
    return this.#history.length > 0;
  }

  get canFinish() {
    return this.drawing && this.rings[0].length >= 3;
  }

  get canRemove() {
    return !!this.selected && this.selected.ring.length > 3;
  }

  /** Why it cannot be used yet, as a cause of bad input. */
  get fault() {
    if (this.rings[0].length < 3) return "corners";
    return this.crossing ? "crossing" : this.rings.every(isFlat) ? "flat" : null;
  }

  /** Marks the state that the next undo goes back to. */
  remember() {
    const polygons = this.polygons.map((polygon) => polygon.map((ring) => [...ring]));
    this.#history = [...this.#history.slice(-UNDO_MAX), { polygons, drawing: this.drawing }];
  }

  /** Ends a change. */
  settle() {
    this.crossing = this.drawing ? null : (this.rings.map(crossingOf).find(Boolean) ?? null);
    this.changed();
  }

  /** @param {Api.Position} position */
  append(position) {
    this.remember();
    this.rings[0].push(position);
    this.settle();
  }

  finish() {
    if (!this.canFinish) return;
    this.remember();
    this.drawing = false;
    this.settle();
  }

  removeSelected() {
    if (!this.selected || !this.canRemove) return;
    this.remember();
    this.selected.ring.splice(this.selected.at, 1);
    this.selected = null;
    this.settle();
  }

  restart() {
    this.remember();
    Object.assign(this, { polygons: [[[]]], drawing: true, selected: null });
    this.settle();
  }

  undo() {
    Object.assign(this, this.#history.pop(), { selected: null });
    this.settle();
  }

  /** Selects the next corner, or with -1 the one before. @param {number} by */
  step(by) {
    const corners = this.rings.flatMap((ring) => ring.map((_, at) => ({ ring, at })));
    const now = corners.findIndex(({ ring, at }) => ring === this.selected?.ring && at === this.selected.at);
    this.selected = corners.at(now < 0 ? 0 : (now + by) % corners.length) ?? null;
    this.changed();
  }
}
