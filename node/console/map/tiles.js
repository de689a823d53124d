// Pictures of streets under the map, from the tile server that the node was started with.

import { isDark } from "../core/theme.js";
import { clamp } from "./camera.js";
import { palette } from "./palette.js";

const TILE_PX = 256;
const ZOOM_MAX = 19;
const KEPT_MAX = 400;
/** While a tile loads, a part of one this many levels up may stand in for it. */
const ANCESTORS = 4;

export class Tiles {
  /** From the least recently used. @type {Map<string, HTMLImageElement>} */
  #images = new Map();

  /** @param {string} template @param {() => void} loaded */
  constructor(template, loaded) {
    this.template = template;
    this.loaded = loaded;
  }

  /** @param {number} z @param {number} x @param {number} y @param {boolean} mayFetch */
  #tile(z, x, y, mayFetch) {
    const url = this.template.replace("{z}", `${z}`).replace("{x}", `${x}`).replace("{y}", `${y}`);
    let image = this.#images.get(url);
    if (!image && mayFetch) {
      // Public tile servers refuse requests that do not say which site they are for.
      image = Object.assign(new Image(), { onload: this.loaded, referrerPolicy: "origin", src: url });
    }
    if (!image) return null;
    this.#images.delete(url);
    this.#images.set(url, image);
    if (this.#images.size > KEPT_MAX) this.#images.delete(this.#images.keys().next().value ?? "");
    return image.complete && image.naturalWidth ? image : null;
  }

  /** @param {CanvasRenderingContext2D} ctx @param {import("./camera.js").View} view */
  draw(ctx, view) {
    const z = clamp(Math.round(Math.log2(view.scale / TILE_PX)), 0, ZOOM_MAX);
    const count = 2 ** z;
    const [left, top, right, bottom] = view.box.map((edge) => clamp(Math.floor(edge * count), 0, count - 1));
    /** @param {GlobalCompositeOperation} blend @param {string} colour */
    const wash = (blend, colour) => {
      Object.assign(ctx, { globalCompositeOperation: blend, fillStyle: colour });
      ctx.fillRect(0, 0, view.width, view.height);
    };
    ctx.save();
    if (isDark()) wash("source-over", "#eee");
    for (let x = left; x <= right; x++) {
      for (let y = top; y <= bottom; y++) {
        const [x1, y1] = view.pixelOf([x / count, y / count]).map(Math.round);
        const [x2, y2] = view.pixelOf([(x + 1) / count, (y + 1) / count]).map(Math.round);
        for (let up = 0; up <= Math.min(ANCESTORS, z); up++) {
          const image = this.#tile(z - up, x >> up, y >> up, up === 0);
          if (!image) continue;
          const part = image.naturalWidth >> up;
          ctx.drawImage(image, (x % 2 ** up) * part, (y % 2 ** up) * part, part, part, x1, y1, x2 - x1, y2 - y1);
          break;
        }
      }
    }
    if (isDark()) {
      wash("difference", "#fff");
      wash("color", palette().ground);
    }
    ctx.globalAlpha = 0.3;
    wash("source-over", palette().ground);
    ctx.restore();
  }
}
