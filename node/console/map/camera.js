// Where the map is looking. The world is a Web Mercator square from 0 to 1, and the screen is in CSS pixels.

/** @typedef {[number, number]} Point */
/** @typedef {[left: number, top: number, right: number, bottom: number]} Box */

const LATITUDE_MAX = 85.051129;
const EQUATOR_M = 40_075_017;
/** Controls float over this much of the top and the bottom. */
const CONTROLS_PX = 48;
/** The world's width in pixels: from one small tile to a few centimetres a pixel. */
const [SCALE_MIN, SCALE_MAX] = [256, 2 ** 31];

/** @param {number} value @param {number} low @param {number} high */
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** @param {Api.Position} position @returns {Point} */
export function toWorld([lon, lat]) {
  const radians = (clamp(lat, -LATITUDE_MAX, LATITUDE_MAX) * Math.PI) / 180;
  return [lon / 360 + 0.5, 0.5 - Math.asinh(Math.tan(radians)) / (2 * Math.PI)];
}

/** @param {Point} point @returns {Api.Position} */
export function toPosition([x, y]) {
  return [clamp(x * 360 - 180, -180, 180), (Math.atan(Math.sinh((0.5 - y) * 2 * Math.PI)) * 180) / Math.PI];
}

/** @param {Box[]} boxes @returns {Box} */
export function union(boxes) {
  return boxes.reduce(
    (a, b) => [Math.min(a[0], b[0]), Math.min(a[1], b[1]), Math.max(a[2], b[2]), Math.max(a[3], b[3])],
    [Infinity, Infinity, -Infinity, -Infinity],
  );
}

/** @param {Box} a @param {Box} b */
export const overlaps = (a, b) => a[0] <= b[2] && a[2] >= b[0] && a[1] <= b[3] && a[3] >= b[1];

/** It never changes: each move makes another. */
export class View {
  /** `x` and `y` are the world's point at the centre, and `scale` is the world's width in pixels. */
  constructor(x = 0.5, y = 0.5, scale = 1024, width = 0, height = 0) {
    this.x = clamp(x, 0, 1);
    this.y = clamp(y, 0, 1);
    this.scale = clamp(scale, SCALE_MIN, SCALE_MAX);
    this.width = width;
    this.height = height;
  }

  /** The part of the world that is in sight. @returns {Box} */
  get box() {
    return [...this.worldAt([0, 0]), ...this.worldAt([this.width, this.height])];
  }

  /** @returns {Point} */
  get centre() {
    return [this.width / 2, this.height / 2];
  }

  get metresPerPixel() {
    return (EQUATOR_M * Math.cos((toPosition([this.x, this.y])[1] * Math.PI) / 180)) / this.scale;
  }

  /** @param {Point} world @returns {Point} */
  pixelOf([x, y]) {
    return [(x - this.x) * this.scale + this.width / 2, (y - this.y) * this.scale + this.height / 2];
  }

  /** @param {Point} pixel @returns {Point} */
  worldAt([x, y]) {
    return [this.x + (x - this.width / 2) / this.scale, this.y + (y - this.height / 2) / this.scale];
  }

  /** @param {Api.Position} position */
  project(position) {
    return this.pixelOf(toWorld(position));
  }

  /** The position under a pixel, to about a centimetre. @param {Point} pixel @returns {Api.Position} */
  unproject(pixel) {
    const [lon, lat] = toPosition(this.worldAt(pixel));
    return [Number(lon.toFixed(7)), Number(lat.toFixed(7))];
  }

  /** @param {Point} pixel */
  shows([x, y], margin = 0) {
    return x >= -margin && y >= -margin && x <= this.width + margin && y <= this.height + margin;
  }

  /** @param {Point} world */
  centred([x, y], scale = this.scale) {
    return new View(x, y, scale, this.width, this.height);
  }

  /** @param {number} width @param {number} height */
  resized(width, height) {
    return new View(this.x, this.y, this.scale, width, height);
  }

  /** @param {number} dx @param {number} dy */
  panned(dx, dy) {
    return this.centred([this.x - dx / this.scale, this.y - dy / this.scale]);
  }

  /** Zooms, and keeps what is under `pixel` there. @param {number} factor */
  zoomed(factor, pixel = this.centre) {
    const [[x, y], scale] = [this.worldAt(pixel), clamp(this.scale * factor, SCALE_MIN, SCALE_MAX)];
    return this.centred([x - (pixel[0] - this.width / 2) / scale, y - (pixel[1] - this.height / 2) / scale], scale);
  }

  /** @param {Box} box @param {number} share of the screen that it may fill */
  fitted([left, top, right, bottom], share = 0.9) {
    const height = Math.max(this.height - 2 * CONTROLS_PX, this.height / 2);
    const scale = share * Math.min(this.width / (right - left), height / (bottom - top));
    return this.centred([(left + right) / 2, (top + bottom) / 2], scale || this.scale);
  }
}
