// The editor on the map: it shows the draft, and lets the mouse, a finger or the keys shape it.

import { fullNameOf } from "../core/places.js";
import { atlas } from "../map/atlas.js";
import { toWorld } from "../map/camera.js";
import { distance, midway } from "../map/gestures.js";
import { disc, outline, palette } from "../map/palette.js";
import { Shape } from "../map/shape.js";

/** @typedef {import("../map/camera.js").Point} Point */
/** @typedef {import("../map/camera.js").View} View */
/** @typedef {import("./sketch.js").Sketch} Sketch */
/** @typedef {import("./sketch.js").Corner & {pixel: Point, isNew: boolean}} Handle a new one is the middle of an edge */

const REACH_PX = matchMedia("(pointer: coarse)").matches ? 20 : 10;
/** Handles closer than this cannot be told apart, so the rest appear as the map is zoomed in. */
const [CORNER_GAP_PX, EDGE_MIN_PX] = [9, 44];
/** @type {Record<string, Point | undefined>} */
const NUDGES = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** @param {Sketch} sketch @param {View} view */
function handlesOf(sketch, view) {
  /** @type {Handle[]} */
  const handles = [];
  for (const ring of sketch.rings) {
    const pixels = ring.map((it) => view.project(it));
    /** @type {Point} */
    let last = [Infinity, Infinity];
    for (const [at, pixel] of pixels.entries()) {
      if (view.shows(pixel) && distance(pixel, last) >= CORNER_GAP_PX) {
        handles.push({ ring, at, pixel, isNew: false });
        last = pixel;
      }
      const next = (at + 1) % ring.length;
      if (sketch.drawing || distance(pixel, pixels[next]) < EDGE_MIN_PX) continue;
      handles.push({ ring, at: at + 1, pixel: view.project(midway(ring[at], ring[next])), isNew: true });
    }
  }
  return handles;
}

/** @param {CanvasRenderingContext2D} ctx @param {View} view @param {Sketch} sketch @param {Point | null} pointer */
function drawSketch(ctx, view, sketch, pointer) {
  const { accent, halo, wrong } = palette();
  const colour = sketch.crossing ? wrong : accent;
  if (sketch.drawing) {
    ctx.beginPath();
    for (const position of sketch.rings[0]) ctx.lineTo(...view.project(position));
    if (pointer) ctx.lineTo(...pointer);
  } else new Shape(sketch.polygons).trace(ctx, view);
  outline(ctx, colour, 0.2, 2);
  for (const { pixel, isNew, at } of handlesOf(sketch, view)) {
    if (isNew) disc(ctx, pixel, 3.5, colour, halo);
    else disc(ctx, pixel, sketch.canFinish && at === 0 ? 7 : 4.5, halo, colour);
  }
  if (sketch.selected) disc(ctx, view.project(sketch.selected.ring[sketch.selected.at]), 7, colour, halo);
  if (sketch.crossing) disc(ctx, view.project(sketch.crossing), 11, "transparent", wrong);
}

/** @param {Sketch} sketch @param {Point} pixel @param {View} view @param {() => void} redraw @returns {import("../map/surface.js").Hit} */
function hitSketch(sketch, pixel, view, redraw) {
  const near = handlesOf(sketch, view).filter((it) => distance(it.pixel, pixel) <= REACH_PX);
  const [handle] = near.sort((a, b) => distance(a.pixel, pixel) - distance(b.pixel, pixel));
  if (sketch.drawing) {
    // A click on the first corner closes the ring, and so does a second click on the last.
    if (handle && [0, handle.ring.length - 1].includes(handle.at))
      return { cursor: "pointer", pick: () => sketch.finish() };
    return { cursor: "crosshair", pick: () => sketch.append(view.unproject(pixel)) };
  }
  /** @param {import("./sketch.js").Corner | null} corner */
  const select = (corner) => {
    sketch.selected = corner;
    sketch.settle();
  };
  if (!handle) return { pick: () => select(null) };
  let held = false;
  /** @param {Point} to */
  const drag = (to) => {
    if (!held) sketch.remember();
    handle.ring.splice(handle.at, held || !handle.isNew ? 1 : 0, view.unproject(to));
    [held, sketch.selected] = [true, handle];
    redraw();
  };
  const pick = () => {
    if (handle.isNew) drag(handle.pixel);
    select(handle);
  };
  return { cursor: "move", drag, drop: () => select(handle), pick };
}

/** @param {Sketch} sketch @param {KeyboardEvent} event @param {import("../map/surface.js").Surface} map */
function keySketch(sketch, event, map) {
  const [{ selected }, nudge] = [sketch, NUDGES[event.key]];
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const erases = key === "Backspace" || key === "Delete";
  if (event.ctrlKey || event.metaKey) {
    const undoes = key === "z" && !event.shiftKey;
    if (undoes) sketch.undo();
    return undoes;
  }
  if (sketch.drawing) {
    if (erases) sketch.undo();
    else if (key === "f") sketch.finish();
    return erases || key === "f";
  }
  if (key === "n" || key === "p") sketch.step(key === "n" ? 1 : -1);
  else if (!selected) return false;
  else if (erases) sketch.removeSelected();
  else if (key === "Escape") sketch.selected = null;
  else if (key === "a") {
    const { ring, at } = selected;
    sketch.remember();
    ring.splice(at + 1, 0, midway(ring[at], ring[(at + 1) % ring.length]));
    sketch.selected = { ring, at: at + 1 };
  } else if (nudge) {
    const [[x, y], by] = [map.view.project(selected.ring[selected.at]), event.shiftKey ? 1 : 8];
    sketch.remember();
    selected.ring[selected.at] = map.view.unproject([x + nudge[0] * by, y + nudge[1] * by]);
  } else return false;
  sketch.settle();
  const corner = sketch.selected?.ring[sketch.selected.at];
  if (corner && !map.view.shows(map.view.project(corner), -24)) map.glide(map.view.centred(toWorld(corner)));
  return true;
}

/** @param {import("../map/surface.js").Surface} map @param {import("./draft.js").Draft} draft @returns {import("../map/surface.js").Layer} */
export function editLayer(map, draft) {
  return {
    draw(ctx, view) {
      const { accent, soft } = palette();
      const hovered = !draft.sketch && !draft.file && map.pointer && atlas().at(view.worldAt(map.pointer));
      if (hovered && hovered.shape.trace(ctx, view) > 0) outline(ctx, accent, 0.08, 2);
      const before = atlas().byPath.get(draft.path);
      if (before?.shape.trace(ctx, view)) outline(ctx, soft, 0, 1);
      for (const shape of draft.file?.shapes ?? []) if (shape.trace(ctx, view)) outline(ctx, accent, 0.2, 1);
      if (!draft.sketch) return;
      if (!draft.review) return drawSketch(ctx, view, draft.sketch, map.pointer);
      new Shape(draft.sketch.polygons).trace(ctx, view);
      outline(ctx, accent, 0.3, 2);
    },
    hit(pixel, view) {
      if (draft.review || draft.file) return {};
      if (draft.sketch) return hitSketch(draft.sketch, pixel, view, () => map.redraw());
      const path = atlas().at(view.worldAt(pixel))?.place.path;
      return path ? { label: fullNameOf(path), cursor: "pointer", pick: () => draft.reshape(path) } : {};
    },
    key: (event) => !!draft.sketch && !draft.review && keySketch(draft.sketch, event, map),
  };
}
