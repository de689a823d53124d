// The chosen network's communities and rooms, loaded again whenever its map changes.

import { get } from "./api.js";
import { emit, on } from "./bus.js";
import { t } from "./i18n.js";
import { activity } from "./live.js";
import { refresher } from "./pace.js";
import { networkPath, remembered } from "./session.js";
import { unturned } from "./unseen.js";

/**
 * @typedef {object} Place
 * @property {"community" | "room"} kind
 * @property {string} path
 * @property {string} name
 * @property {string[]} topics
 * @property {boolean} pop_up whether it is a room that was made for a time, and is not in the network file
 * @property {Api.Polygons | null} polygons a room with none covers its community
 * @property {string} [words] what a search looks in
 */

/** A guest is not told of new versions, and so asks this often. */
const GUEST_RELOAD_MS = 300_000;

/** `version` is 0 until the first load. */
export const places = remembered(() => ({
  version: 0,
  revision: 0,
  loadedAt: 0,
  name: "",
  /** @type {Map<string, Place>} */
  all: new Map(),
  /** @type {unknown} */
  error: null,
}));

/** @param {AbortSignal} signal */
export function followPlaces(signal) {
  const known = places();
  const isOld = () => (activity ? activity.revision !== known.revision : Date.now() - known.loadedAt > GUEST_RELOAD_MS);
  const load = async () => {
    if (known.version && !isOld()) return;
    /** @type {Api.NetworkMap} */
    const { name, version, revision, features } = await get(networkPath("map"), {}, signal);
    const all = new Map();
    for (const { properties, geometry } of features) {
      const polygons = geometry?.coordinates.length ? geometry.coordinates : null;
      all.set(properties.path, {
        ...properties,
        name: unturned(properties.name),
        topics: properties.topics ?? [],
        polygons,
      });
    }
    Object.assign(known, { name: unturned(name), version, revision, all, loadedAt: Date.now(), error: null });
    emit("places");
  };
  const failed = (/** @type {unknown} */ error) => {
    if (known.version) return;
    known.error = error;
    emit("places");
  };
  // A network that is removed and made again counts its versions afresh.
  on("networks", () => Object.assign(known, { version: 0 }), signal);
  on(["activity", "tick", "resync"], refresher(load, failed, signal), signal);
}

/** Ends once the places have been loaded. @returns {Promise<void>} */
export function placesLoaded() {
  const [known, life] = [places(), new AbortController()];
  return new Promise((resolve) => {
    const check = () => {
      if (!known.version) return;
      life.abort();
      resolve();
    };
    on("places", check, life.signal);
    check();
  });
}

/** @param {string} path */
export const parentOf = (path) => path.slice(0, Math.max(path.lastIndexOf("/"), 0));

/** @param {string} path */
export const idOf = (path) => path.slice(path.lastIndexOf("/") + 1);

/** @param {string} path */
export function nameOf(path) {
  const name = (path.includes("/") ? places().all.get(path)?.name : places().name) || idOf(path);
  return name === "lobby" ? t("place.lobby") : name;
}

/** A room's name is rarely unique without its community's. @param {string} path */
export function fullNameOf(path) {
  return path.split("/").length > 2 ? `${nameOf(parentOf(path))} › ${nameOf(path)}` : nameOf(path);
}

/** @param {string} path */
export const isPopUp = (path) => !!places().all.get(path)?.pop_up;

/** @param {string} text */
const fold = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

/**
 * The places whose names, paths or topics hold every word, with those whose own names fit best first.
 * @param {string} text
 * @param {Place["kind"]} [kind]
 */
export function findPlaces(text, kind) {
  const phrase = fold(text).trim();
  const words = phrase.split(/\s+/);
  /** @type {Place[][]} */
  const ranks = [[], [], []];
  for (const place of places().all.values()) {
    if (kind && place.kind !== kind) continue;
    place.words ??= fold([nameOf(place.path), nameOf(parentOf(place.path)), place.path, ...place.topics].join("\n"));
    if (!words.every((word) => place.words?.includes(word))) continue;
    ranks[place.words.startsWith(`${phrase}\n`) ? 0 : place.words.startsWith(phrase) ? 1 : 2].push(place);
  }
  return ranks.flat();
}
