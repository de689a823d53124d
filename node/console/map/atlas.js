// The places that have an area of their own, ready to draw and to point at.

import { activity } from "../core/live.js";
import { idOf, parentOf, places } from "../core/places.js";
import { union } from "./camera.js";
import { Shape } from "./shape.js";

/** @typedef {import("../core/places.js").Place} Place */
/** @typedef {{place: Place, shape: Shape, hue: number}} Region `hue` is its community's number */

class Atlas {
  /** @param {Map<string, Place>} all */
  constructor(all) {
    /** @type {Map<string, number>} */
    const hues = new Map();
    /** @type {Map<string, Region>} */
    this.byPath = new Map();
    /** The names of each community's rooms that have no area to be drawn by, lobbies apart. @type {Map<string, string[]>} */
    this.unbounded = new Map();
    for (const place of all.values()) {
      const community = place.kind === "room" ? parentOf(place.path) : place.path;
      const hue = hues.get(community) ?? hues.size;
      hues.set(community, hue);
      if (place.polygons) this.byPath.set(place.path, { place, shape: new Shape(place.polygons), hue });
      else if (
        place.kind === "room" &&
        idOf(place.path) !== "lobby" &&
        !this.unbounded.get(community)?.push(place.name)
      ) {
        this.unbounded.set(community, [place.name]);
      }
    }
    const bySize = [...this.byPath.values()].sort((a, b) => b.shape.size - a.shape.size);
    this.communities = bySize.filter((it) => it.place.kind === "community");
    /** From the bottom up: communities, then rooms, each from the largest. */
    this.regions = [...this.communities, ...bySize.filter((it) => it.place.kind === "room")];
    this.box = bySize.length ? union(bySize.map((it) => it.shape.box)) : null;
  }

  /** The topmost region at a point. @param {import("./camera.js").Point} world */
  at(world) {
    return this.regions.findLast((it) => it.shape.contains(world));
  }

  /** Where a place is drawn: its own region, or else its community's. @param {string} path */
  of(path) {
    return this.byPath.get(path) ?? this.byPath.get(parentOf(path));
  }

  /** Adds up a measure of the rooms' activity for each region that has any. @param {(counts: Api.Counts) => number} measure */
  tally(measure) {
    /** @type {Map<Region, number>} */
    const sums = new Map();
    for (const room of activity?.rooms ?? []) {
      const [region, value] = [this.of(room.path), measure(room)];
      if (region && value) sums.set(region, (sums.get(region) ?? 0) + value);
    }
    return sums;
  }
}

/** @type {WeakMap<Map<string, Place>, Atlas>} */
const made = new WeakMap();

/** The atlas of the chosen network, as it now is. */
export function atlas() {
  const { all } = places();
  const found = made.get(all) ?? new Atlas(all);
  made.set(all, found);
  return found;
}
