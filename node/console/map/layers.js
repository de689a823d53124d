// What is drawn over the map's places, from the bottom up. A new overlay needs only an entry in `LAYERS`.

import { transcript } from "../chat/transcript.js";
import { on } from "../core/bus.js";
import { compact } from "../core/format.js";
import { t } from "../core/i18n.js";
import { fullNameOf } from "../core/places.js";
import { go, href } from "../core/router.js";
import { isAtLeast } from "../core/session.js";
import { liveLayer } from "../live/layer.js";
import { atlas } from "./atlas.js";
import { distance } from "./gestures.js";
import { disc, font, outline, palette } from "./palette.js";

/** @typedef {import("./camera.js").Point} Point */
/** @typedef {(map: import("./surface.js").Surface, signal: AbortSignal) => import("./surface.js").Layer} MakeLayer */

const [COUNT_RADIUS_PX, COUNTS_MAX] = [11, 150];

/** The place under the mouse and the one that was picked. A click anywhere picks another. @type {MakeLayer} */
function pickedPlace(map, signal) {
  const chat = transcript();
  chat.watch(() => map.redraw(), signal);
  return {
    draw(ctx, view) {
      const { accent, soft } = palette();
      const hovered = map.pointer && atlas().at(view.worldAt(map.pointer));
      if (hovered?.shape.trace(ctx, view)) outline(ctx, soft, 0.06, 1);
      if (chat.room && atlas().of(chat.room)?.shape.trace(ctx, view)) outline(ctx, accent, 0.04, 2.25);
    },
    hit(pixel, view) {
      const region = atlas().at(view.worldAt(pixel));
      const pick = () => chat.moveTo({ position: view.unproject(pixel) });
      const name = region && fullNameOf(region.place.path);
      return {
        label: region?.place.pop_up ? `${name} · ${t("place.popUp")}` : name,
        cursor: region && "pointer",
        pick,
      };
    },
  };
}

/** A count on each place where something waits for a person, which leads to it. @type {MakeLayer} */
function waitingCounts(map, signal) {
  /** @type {[import("./atlas.js").Region, number][]} */
  let counts = [];
  /** @type {{pixel: Point, region: import("./atlas.js").Region, count: number}[]} */
  let drawn = [];
  const recount = () => {
    counts = [...atlas().tally((it) => it.waiting + it.with_staff)].sort((a, b) => b[1] - a[1]);
    map.redraw();
  };
  on(["activity", "places"], recount, signal);
  recount();
  return {
    draw(ctx, view) {
      const colours = palette();
      Object.assign(ctx, { font: font(700, 11), textAlign: "center", textBaseline: "middle" });
      drawn = [];
      for (const [region, count] of counts) {
        const [x, y] = view.pixelOf(region.shape.anchor);
        /** @type {Point} */
        const pixel = [x, y - 2 * COUNT_RADIUS_PX];
        if (drawn.length >= COUNTS_MAX) break;
        if (!view.shows(pixel) || drawn.some((it) => distance(it.pixel, pixel) < 2.4 * COUNT_RADIUS_PX)) continue;
        drawn.push({ pixel, region, count });
        disc(ctx, pixel, COUNT_RADIUS_PX + (count > 99 ? 4 : 0), colours.waiting, colours.halo);
        ctx.fillStyle = colours.onWaiting;
        ctx.fillText(compact(count), x, pixel[1] + 0.5);
      }
    },
    hit(pixel) {
      const found = drawn.find((it) => distance(it.pixel, pixel) <= COUNT_RADIUS_PX);
      if (!found) return null;
      const { region, count } = found;
      const hasCards = () =>
        atlas()
          .tally((it) => it.waiting)
          .has(region);
      const pick = () => go(hasCards() ? href("board", "", { room: region.place.path }) : href("inbox"));
      return { label: t("map.waitsHere", { count }), cursor: "pointer", pick };
    },
  };
}

/** @type {MakeLayer} */
function pin() {
  const drop = new Path2D("M0 0C-7-9-11-14-11-20a11 11 0 0 1 22 0C11-14 7-9 0 0z");
  return {
    draw(ctx, view) {
      const [{ position }, { accent, halo }] = [transcript().place, palette()];
      if (!position) return;
      ctx.translate(...view.project(position));
      Object.assign(ctx, { fillStyle: accent, strokeStyle: halo, lineWidth: 3, lineJoin: "round" });
      ctx.stroke(drop);
      ctx.fill(drop);
      disc(ctx, [0, -20], 3, halo, halo);
    },
  };
}

/** @type {[MakeLayer, Api.Role][]} each with the least role that sees it */
const LAYERS = [
  [pickedPlace, "guest"],
  [pin, "guest"],
  [liveLayer, "member"],
  [waitingCounts, "member"],
];

export const layers = () => LAYERS.filter(([, role]) => isAtLeast(role)).map(([make]) => make);
