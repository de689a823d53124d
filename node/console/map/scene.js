// Paints what seldom changes: the ground, every community and room in sight, and their names.

import { clip } from "../core/format.js";
import { atlas } from "./atlas.js";
import { overlaps } from "./camera.js";
import { font, palette } from "./palette.js";

/** @typedef {import("./atlas.js").Region} Region */
/** @typedef {import("./camera.js").View} View */
/** @typedef {{ramp: "load" | "waiting", steps: Map<Region, number>}} Heat each busy region's place on a ramp */

/** The painter pauses after this many corners. Starting a shape costs about as much as `SHAPE_COST` of them. */
const [SLICE_CORNERS, SHAPE_COST] = [8000, 12];
/** A region under this many pixels across is a speck. */
const SPECK_PX = 4;
const DOT_PX = 20;
const POP_UP_DASHES = [5, 4];
const LABELS_MAX = 140;
/** A community's name has this many of its rooms' under it, of those that cover all of it. */
const CAPTION_ROOMS = 3;
/** With no more regions in sight than this, even the small ones are named. */
const FEW = 40;

/**
 * It yields now and then, so that a large map is painted over several frames.
 * @param {CanvasRenderingContext2D} ctx
 * @param {View} view
 * @param {{tiles: import("./tiles.js").Tiles | null, heat: Heat | null}} options
 */
export function* paintScene(ctx, view, { tiles, heat }) {
  const [colours, sight] = [palette(), view.box];
  ctx.fillStyle = colours.ground;
  ctx.fillRect(0, 0, view.width, view.height);
  if (tiles) tiles.draw(ctx, view);
  else paintGrid(ctx, view);

  const visible = atlas().regions.filter((it) => overlaps(it.shape.box, sight));
  // A line of one device pixel is far cheaper than any wider one.
  const hairline = 1 / ctx.getTransform().a;
  let work = 0;
  ctx.lineJoin = "round";
  for (const region of visible) {
    const [{ box }, isRoom, step] = [region.shape, region.place.kind === "room", heat?.steps.get(region)];
    const plain = heat ? colours.idle : colours.hues[region.hue % colours.hues.length];
    const colour = heat && step !== undefined ? colours.ramps[heat.ramp][step] : plain;
    const opacity = step !== undefined ? (tiles ? 0.6 : 0.85) : isRoom ? 0.24 : 0.2;
    const [width, height] = [(box[2] - box[0]) * view.scale, (box[3] - box[1]) * view.scale];
    ctx.fillStyle = colour;
    if (Math.max(width, height) < SPECK_PX) {
      const [[x, y], least] = [view.pixelOf([box[0], box[1]]), step === undefined && visible.length > FEW ? 1 : 3];
      ctx.globalAlpha = Math.min(opacity + 0.3, 1);
      ctx.fillRect(x, y, Math.max(width, least), Math.max(height, least));
      work += 3;
    } else {
      const corners = region.shape.trace(ctx, view);
      ctx.globalAlpha = opacity;
      ctx.fill("evenodd");
      ctx.globalAlpha = isRoom && visible.length > FEW ? 0.7 : 1;
      ctx.strokeStyle = colour;
      ctx.lineWidth = visible.length <= FEW && corners < 1000 ? 1.5 : hairline;
      if (region.place.pop_up) ctx.setLineDash(POP_UP_DASHES);
      ctx.stroke();
      if (region.place.pop_up) ctx.setLineDash([]);
      work += corners + SHAPE_COST;
    }
    if (work > SLICE_CORNERS) {
      work = 0;
      yield;
    }
  }
  ctx.globalAlpha = 1;
  paintNames(ctx, view, visible);
}

/** With no tiles, a grid gives the eye something that moves with the map. @param {CanvasRenderingContext2D} ctx @param {View} view */
function paintGrid(ctx, view) {
  const step = 2 ** -Math.floor(Math.log2(view.scale / 56));
  const [left, top] = view.box.map((edge) => Math.floor(edge / step) * step);
  const [x0, y0] = view.pixelOf([left, top]);
  ctx.fillStyle = palette().grid;
  for (let x = x0; x < view.width; x += step * view.scale) ctx.fillRect(Math.round(x), 0, 1, view.height);
  for (let y = y0; y < view.height; y += step * view.scale) ctx.fillRect(0, Math.round(y), view.width, 1);
}

/** Names the regions that have room for it, the largest first. @param {CanvasRenderingContext2D} ctx @param {View} view @param {Region[]} visible */
function paintNames(ctx, view, visible) {
  const colours = palette();
  /** @type {import("./camera.js").Box[]} */
  const taken = [];
  Object.assign(ctx, { textAlign: "center", textBaseline: "middle", strokeStyle: colours.halo, lineWidth: 3 });
  let tried = 0;
  for (const { place, shape } of visible) {
    const across = (shape.box[2] - shape.box[0]) * view.scale;
    if (across < 44 && visible.length > FEW) continue;
    const [x, middle] = view.pixelOf(shape.anchor);
    if (!view.shows([x, middle])) continue;
    if (taken.length >= LABELS_MAX || ++tried > 4 * LABELS_MAX) return;
    const [name, isRoom] = [clip(place.name, 32), place.kind === "room"];
    ctx.font = isRoom ? font(500, 11.5) : font(650, 14);
    const half = ctx.measureText(name).width / 2;
    const fits = across > (isRoom ? 2.1 : 1.2) * half;
    // A name under its region is clear only while that is a dot.
    if (!fits && (visible.length > FEW || across > (isRoom ? 3 * DOT_PX : DOT_PX))) continue;
    // A live agent may stand at the centre of its room.
    const drop = isRoom && (shape.box[3] - shape.box[1]) * view.scale > 6 * DOT_PX ? DOT_PX : 0;
    const y = fits ? middle + drop : view.pixelOf([0, shape.box[3]])[1] + 11;
    /** @type {import("./camera.js").Box} */
    const box = [x - half - 4, y - 10, x + half + 4, y + 10];
    if (taken.some((other) => overlaps(box, other))) continue;
    taken.push(box);
    write(ctx, name, x, y, isRoom ? colours.soft : colours.ink);

    const rooms = atlas().unbounded.get(place.path);
    if (!rooms || !fits) continue;
    const caption = rooms.slice(0, CAPTION_ROOMS).join(" · ") + (rooms.length > CAPTION_ROOMS ? " …" : "");
    ctx.font = font(450, 11);
    const reach = ctx.measureText(caption).width / 2;
    if (across < 2.5 * reach) continue;
    taken.push([x - reach, y, x + reach, y + 26]);
    write(ctx, caption, x, y + 17, colours.soft);
  }
}

/** Words with a halo. @param {CanvasRenderingContext2D} ctx @param {string} text @param {number} x @param {number} y @param {string} colour */
function write(ctx, text, x, y, colour) {
  ctx.globalAlpha = 0.55;
  ctx.strokeText(text, x, y);
  Object.assign(ctx, { globalAlpha: 1, fillStyle: colour });
  ctx.fillText(text, x, y);
}
