// The entities and live agents in the map's sight, each on its way from its last place to its latest.

import { call } from "../core/api.js";
import { on } from "../core/bus.js";
import { refresher } from "../core/pace.js";
import { networkPath } from "../core/session.js";
import { clamp, toPosition, toWorld } from "../map/camera.js";
import { calm } from "../map/surface.js";

/** @typedef {import("../map/camera.js").Point} Point */
/** @typedef {{info: Api.Entity, from: Point, to: Point}} Figure */

/** The most that the node gives in a page. It gives those nearest the centre first. */
const FIGURES_MAX = 1000;
const POLL_MS = 1000;
/** A map with nobody on it asks at every so many ticks. */
const IDLE_TICKS = 2;
const GLIDE_MAX_MS = 2000;

/** Rooms may have live agents of the same name. @param {string} room @param {string} name */
export const agentKey = (room, name) => `agent\n${room}\n${name}`;

/** @param {Api.Entity} info */
export const keyOf = ({ kind, room, entity }) =>
  kind === "agent" ? agentKey(room ?? "", entity) : `entity\n${entity}`;

/** A circle that holds all that is in sight. @param {import("../map/camera.js").View} view */
function sightOf(view) {
  const [[lon, lat], [, top, , bottom]] = [toPosition([view.x, view.y]), view.box];
  // A pixel is longest where the view comes nearest to the equator.
  const { metresPerPixel } = view.centred([view.x, clamp(0.5, top, bottom)]);
  const radius_m = Math.ceil(Math.hypot(...view.centre) * metresPerPixel);
  return { lon: lon.toFixed(7), lat: lat.toFixed(7), radius_m };
}

export class Crowd {
  /** Nearest the centre first. @type {Map<string, Figure>} */
  figures = new Map();
  /** Whether there are more in sight than these. */
  isCut = false;
  /** Whether the last reading failed, so that these may have moved on. */
  isStale = false;
  #came = 0;
  #glideMs = 0;

  /** @param {import("../map/surface.js").Surface} map @param {() => void} changed @param {AbortSignal} signal */
  constructor(map, changed, signal) {
    let [ticks, asked] = [0, map.target];
    const load = async () => {
      asked = map.target;
      if (document.hidden || !asked.width) return;
      const query = { ...sightOf(asked), limit: FIGURES_MAX };
      this.#take(await call("GET", networkPath("entities"), { query, signal, tries: 1 }));
      changed();
      if (this.figures.size) refresh();
    };
    const failed = () => {
      this.isStale = true;
      changed();
    };
    const refresh = refresher(load, failed, signal, POLL_MS);
    /** Reads again if the map has moved. */
    this.follow = () => map.target === asked || refresh();
    on("tick", () => ++ticks % IDLE_TICKS === 0 && refresh(), signal);
    on(["deed", "resync"], refresh, signal);
  }

  /** @param {Api.Page<Api.Entity>} page */
  #take({ items, next }) {
    const [now, figures] = [performance.now(), new Map()];
    let moves = false;
    for (const info of items) {
      if (info.lon === null || info.lat === null) continue;
      const [before, to] = [this.figures.get(keyOf(info)), toWorld([info.lon, info.lat])];
      const from = before ? this.placeOf(before, now) : to;
      moves ||= from[0] !== to[0] || from[1] !== to[1];
      figures.set(keyOf(info), { info, from, to });
    }
    // The next reading will take about as long to come as this one did.
    this.#glideMs = moves && !calm.matches ? Math.min(now - this.#came, GLIDE_MAX_MS) : 0;
    this.#came = now;
    Object.assign(this, { figures, isCut: next !== null, isStale: false });
  }

  /** @param {number} now */
  isMoving(now) {
    return now < this.#came + this.#glideMs;
  }

  /** Its point in the world. @param {Figure} figure @param {number} now @returns {Point} */
  placeOf({ from, to }, now) {
    if (!this.isMoving(now)) return to;
    const done = (now - this.#came) / this.#glideMs;
    return [from[0] + (to[0] - from[0]) * done, from[1] + (to[1] - from[1]) * done];
  }
}
