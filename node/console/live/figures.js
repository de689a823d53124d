// Draws the crowd: a dot for each entity and a diamond for each live agent, with their names where there is room.

import { transcript } from "../chat/transcript.js";
import { clip } from "../core/format.js";
import { fullNameOf } from "../core/places.js";
import { overlaps } from "../map/camera.js";
import { distance } from "../map/gestures.js";
import { font, palette } from "../map/palette.js";

/** @typedef {{info: Api.Entity, pixel: import("../map/camera.js").Point}} Drawn */

const [DOT_PX, SPECK_PX, AGENT_PX, REACH_PX] = [4.5, 2.5, 8, 9];
/** With more in sight than these, they have no names, and then no rims. */
const [NAMED_MAX, RIMMED_MAX] = [24, 250];

/** @param {CanvasRenderingContext2D} ctx @param {Drawn[]} drawn */
function drawMarks(ctx, drawn) {
  const [{ halo, figures }, isDense] = [palette(), drawn.length > RIMMED_MAX];
  Object.assign(ctx, { strokeStyle: halo, lineWidth: 3, lineJoin: "round" });
  for (const kind of /** @type {const} */ (["tracked", "spawned", "agent"])) {
    ctx.fillStyle = figures[kind];
    for (const { info, pixel } of drawn) {
      if (info.kind !== kind) continue;
      const [x, y] = pixel;
      ctx.beginPath();
      if (kind === "agent") {
        const reach = isDense ? AGENT_PX / 2 : AGENT_PX;
        ctx.moveTo(x, y - reach);
        ctx.lineTo(x + reach, y);
        ctx.lineTo(x, y + reach);
        ctx.lineTo(x - reach, y);
        ctx.closePath();
      } else ctx.arc(x, y, isDense ? SPECK_PX : DOT_PX, 0, 2 * Math.PI);
      if (!isDense) ctx.stroke();
      ctx.fill();
    }
  }
}

/** A name is left out if it would cover a mark or another name. @param {CanvasRenderingContext2D} ctx @param {Drawn[]} drawn */
function drawNames(ctx, drawn) {
  Object.assign(ctx, { font: font(550, 11), textBaseline: "middle" });
  /** @type {import("../map/camera.js").Box[]} */
  const taken = drawn.map(({ pixel: [x, y] }) => [x - DOT_PX, y - DOT_PX, x + DOT_PX, y + DOT_PX]);
  // Agents are named first, since their marks lie on top.
  const rank = (/** @type {Drawn} */ it) => Number(it.info.kind !== "agent");
  for (const { info, pixel } of drawn.toSorted((a, b) => rank(a) - rank(b))) {
    const [name, x, y] = [clip(info.entity, 24), pixel[0] + (info.kind === "agent" ? AGENT_PX : DOT_PX) + 4, pixel[1]];
    /** @type {import("../map/camera.js").Box} */
    const box = [x, y - 8, x + ctx.measureText(name).width + 10, y + 8];
    if (taken.some((it) => overlaps(it, box))) continue;
    taken.push(box);
    // It has a plate of its own, since it passes over the names of places.
    ctx.beginPath();
    ctx.roundRect(x, box[1], box[2] - x, box[3] - box[1], 5);
    ctx.fillStyle = palette().halo;
    ctx.fill();
    ctx.fillStyle = palette().figures[info.kind];
    ctx.fillText(name, x + 5, y + 0.5);
  }
}

/**
 * @param {import("../map/surface.js").Surface} map
 * @param {import("./crowd.js").Crowd} crowd
 * @returns {import("../map/surface.js").Layer}
 */
export function figuresLayer(map, crowd) {
  /** @type {Drawn[]} */
  let drawn = [];
  return {
    draw(ctx, view) {
      const now = performance.now();
      drawn = [];
      for (const figure of crowd.figures.values()) {
        const pixel = view.pixelOf(crowd.placeOf(figure, now));
        if (view.shows(pixel, AGENT_PX)) drawn.push({ info: figure.info, pixel });
      }
      ctx.globalAlpha = crowd.isStale ? 0.4 : 1;
      drawMarks(ctx, drawn);
      if (drawn.length <= NAMED_MAX && !crowd.isStale) drawNames(ctx, drawn);
      if (crowd.isMoving(now)) map.redraw();
      crowd.follow();
    },
    hit(pixel, view) {
      const near = drawn.filter((it) => distance(it.pixel, pixel) <= REACH_PX);
      const [found] = near.sort((a, b) => distance(a.pixel, pixel) - distance(b.pixel, pixel));
      if (!found) return null;
      const { entity, room } = found.info;
      const pick = () => transcript().moveTo({ position: view.unproject(pixel) });
      return { label: room ? `${entity} · ${fullNameOf(room)}` : entity, cursor: "pointer", pick };
    },
  };
}
