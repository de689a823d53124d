// The map's live layer: entities and live agents as they move, what those agents do, and a list of both.

import { refresher } from "../core/pace.js";
import { speechBubbles } from "./bubbles.js";
import { Crowd } from "./crowd.js";
import { followDeeds } from "./deeds.js";
import { figuresLayer } from "./figures.js";
import { liveList } from "./list.js";

/** @type {import("../map/layers.js").MakeLayer} */
export function liveLayer(map, signal) {
  function changed() {
    relist();
    map.redraw();
  }
  const crowd = new Crowd(map, changed, signal);
  const figures = figuresLayer(map, crowd);
  const [bubbles, list] = [speechBubbles(map, crowd, signal), liveList(map, crowd, signal)];
  const relist = refresher(async () => list.update(), reportError, signal);
  followDeeds((deed) => {
    bubbles.add(deed);
    relist();
  }, signal);
  return {
    elements: [bubbles.element, list.element],
    hit: figures.hit,
    draw(ctx, view) {
      figures.draw(ctx, view);
      bubbles.draw();
    },
  };
}
