// An area, projected once and then drawn with only as many corners as the zoom can show.

import { toWorld, union } from "./camera.js";

/** @typedef {import("./camera.js").Box} Box */
/** @typedef {import("./camera.js").Point} Point */
/** @typedef {{points: Float64Array, box: Box}} Ring */

/** Edges are straight in degrees, and so curved on this map. A slanted one is cut into pieces of this height. */
const PIECE_DEGREES = 0.5;

/** @param {Api.Position[]} positions @returns {Ring} */
function project(positions) {
  const points = [];
  /** @type {Box} */
  const box = [Infinity, Infinity, -Infinity, -Infinity];
  for (const [at, [lon, lat]] of positions.entries()) {
    const [nextLon, nextLat] = positions[(at + 1) % positions.length];
    const pieces = (lon !== nextLon && Math.ceil(Math.abs(nextLat - lat) / PIECE_DEGREES)) || 1;
    for (let piece = 0; piece < pieces; piece++) {
      const [x, y] = toWorld([lon + ((nextLon - lon) * piece) / pieces, lat + ((nextLat - lat) * piece) / pieces]);
      points.push(x, y);
      box[0] = Math.min(box[0], x);
      box[1] = Math.min(box[1], y);
      box[2] = Math.max(box[2], x);
      box[3] = Math.max(box[3], y);
    }
  }
  return { points: Float64Array.from(points), box };
}

/** Drops each point that is within `tolerance` of the last one kept. @param {Ring} ring @param {number} tolerance */
function simplify({ points, box }, tolerance) {
  const kept = [points[0], points[1]];
  for (let at = 2; at < points.length; at += 2) {
    const apart = Math.abs(points[at] - kept[kept.length - 2]) + Math.abs(points[at + 1] - kept[kept.length - 1]);
    if (apart >= tolerance) kept.push(points[at], points[at + 1]);
  }
  return { points: kept.length === points.length ? points : Float64Array.from(kept), box };
}

/** @param {Box} box */
const sizeOf = (box) => (box[2] - box[0]) * (box[3] - box[1]);

export class Shape {
  /** @type {{level: number, rings: Ring[]} | undefined} */
  #simplified;
  /** @type {Point | undefined} */
  #anchor;

  /** @param {Api.Polygons} polygons */
  constructor(polygons) {
    this.rings = polygons.flat().map(project);
    this.box = union(this.rings.map((ring) => ring.box));
    this.size = sizeOf(this.box);
  }

  /** Where a level line meets the border. @param {number} y */
  #crossings(y) {
    const found = [];
    for (const { points, box } of this.rings) {
      if (y < box[1] || y > box[3]) continue;
      for (let at = 0, last = points.length - 2; at < points.length; last = at, at += 2) {
        const [y1, y2] = [points[last + 1], points[at + 1]];
        if (y1 > y !== y2 > y) found.push(points[last] + ((y - y1) / (y2 - y1)) * (points[at] - points[last]));
      }
    }
    return found;
  }

  /** @param {Point} world */
  contains([x, y]) {
    const { box } = this;
    if (x < box[0] || x > box[2] || y < box[1] || y > box[3]) return false;
    return this.#crossings(y).filter((it) => it < x).length % 2 === 1;
  }

  /** A point inside, for a label: the middle of the widest stretch across the largest part. */
  get anchor() {
    if (this.#anchor) return this.#anchor;
    const { box } = this.rings.reduce((a, b) => (sizeOf(b.box) > sizeOf(a.box) ? b : a));
    const y = (box[1] + box[3]) / 2;
    const edges = this.#crossings(y).sort((a, b) => a - b);
    let [x, widest] = [(box[0] + box[2]) / 2, 0];
    for (let at = 0; at + 1 < edges.length; at += 2) {
      if (edges[at + 1] - edges[at] > widest)
        [x, widest] = [(edges[at] + edges[at + 1]) / 2, edges[at + 1] - edges[at]];
    }
    this.#anchor = [x, y];
    return this.#anchor;
  }

  /**
   * Makes the border the context's path, to be filled by the even-odd rule.
   * @param {CanvasRenderingContext2D} ctx
   * @param {import("./camera.js").View} view
   * @returns {number} how many corners that took
   */
  trace(ctx, view) {
    const { scale, width, height } = view;
    const level = Math.ceil(Math.log2(scale));
    if (this.#simplified?.level !== level) {
      const rings = this.rings.map((ring) => simplify(ring, 2 / 2 ** level));
      this.#simplified = { level, rings: rings.filter((ring) => ring.points.length >= 6) };
    }
    // Pixels are worked out here, since a canvas's own transform has too few digits for a street's zoom.
    const [dx, dy] = [width / 2 - view.x * scale, height / 2 - view.y * scale];
    let corners = 0;
    ctx.beginPath();
    for (const { points, box } of this.#simplified.rings) {
      if (box[2] * scale + dx < 0 || box[0] * scale + dx > width) continue;
      if (box[3] * scale + dy < 0 || box[1] * scale + dy > height) continue;
      const [x, y] = [points[0] * scale + dx, points[1] * scale + dy];
      ctx.moveTo(x, y);
      for (let at = 2; at < points.length; at += 2) ctx.lineTo(points[at] * scale + dx, points[at + 1] * scale + dy);
      ctx.closePath();
      corners += points.length / 2;
    }
    return corners;
  }
}
