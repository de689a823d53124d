// Decides which place each feature of a dropped file is the border of.

import { t } from "../core/i18n.js";
import { idOf, isPopUp, nameOf, parentOf, places } from "../core/places.js";
import { unturned } from "../core/unseen.js";
import { atlas } from "../map/atlas.js";
import { put } from "./file.js";
import { labelOf } from "./geojson.js";
import { idFrom, patch } from "./patch.js";

/** @typedef {import("./patch.js").Border} Border */
/** @typedef {import("./draft.js").Dropped} Dropped */

/** @param {Dropped} dropped */
function namesOf({ name, outlines, property }) {
  const stem = name.replace(/\.\w+$/, "");
  return outlines.map((outline, at) => {
    const label = labelOf(outline, property);
    return unturned(idFrom(label) ? label : outlines.length > 1 ? `${stem} ${at + 1}` : stem);
  });
}

/**
 * The path of the community that each feature overlaps most, or "". The node says, in a trial with a room for each.
 * @param {Dropped} dropped
 * @param {string[]} names
 * @param {Api.NetworkFile} file
 * @param {number} version
 */
async function communitiesOf({ outlines }, names, file, version) {
  /** @type {Border[]} */
  const rooms = outlines.map(({ polygons }, at) => ({
    id: `feature.${at + 1}`,
    name: names[at],
    kind: "room",
    polygons,
  }));
  const { changes } = await put(patch({ ...file, rooms: [] }, rooms), { dry_run: true }, version);
  const homes = new Map(changes.map(({ path }) => [idOf(path), parentOf(path)]));
  return rooms.map(({ id }) => homes.get(id) ?? "");
}

/**
 * The paths of the places that go by each id or name. The file has those too that the key may not enter.
 * @param {Api.NetworkFile} file
 * @param {Border["kind"]} kind
 */
function namesakesIn({ network, communities = [] }, kind) {
  /** @type {Map<string, string[]>} */
  const namesakes = new Map();
  for (const community of communities) {
    const parent = kind === "room" ? `${network}/${community.id}` : network;
    for (const { id, name = id } of kind === "room" ? (community.rooms ?? []) : [community]) {
      for (const word of new Set([id, idFrom(name)])) {
        if (!namesakes.get(word)?.push(`${parent}/${id}`)) namesakes.set(word, [`${parent}/${id}`]);
      }
    }
  }
  return namesakes;
}

/**
 * Features of one name in one community make one place, and replace the border of a place of that name there.
 * @param {Dropped} dropped
 * @param {Api.NetworkFile} file
 * @param {number} version the file's
 * @returns {Promise<{borders: Border[], notes: string[]}>} the notes tell of what a person might not expect
 */
export async function bordersOf(dropped, file, version) {
  const kind = dropped.use === "room" ? "room" : "community";
  const [names, namesakes] = [namesOf(dropped), namesakesIn(file, kind)];
  const parents = kind === "room" ? await communitiesOf(dropped, names, file, version) : names.map(() => file.network);
  /** @type {Map<string, {name: string, parts: Api.Polygons[], exists: boolean}>} */
  const found = new Map();
  for (const [at, { polygons }] of dropped.outlines.entries()) {
    const [name, { anchor }] = [names[at], dropped.shapes[at]];
    const same = namesakes.get(idFrom(name)) ?? [];
    // A room may stick out of its community, or lie where two overlap.
    const known =
      same.find((it) => parentOf(it) === parents[at]) ??
      same.find((it) => atlas().byPath.get(it)?.shape.contains(anchor));
    const path = known ?? `${parents[at]}/${idFrom(name)}`;
    if (!found.get(path)?.parts.push(polygons)) found.set(path, { name, parts: [polygons], exists: !!known });
  }
  /** @type {[Border[], string[]]} */
  const [borders, notes] = [[], []];
  for (const [path, { name, parts, exists }] of found) {
    const [id, parent] = [idOf(path), parentOf(path)];
    const words = { name: kind === "room" && parent ? `${nameOf(parent)} › ${name}` : name, count: parts.length };
    if (kind === "room" && id === "lobby") notes.push(t("edit.lobbyLeft", words));
    else if (isPopUp(path)) notes.push(t("input.popUp", words));
    else {
      if (parts.length > 1 && parent) notes.push(t("edit.merged", words));
      if (exists && !places().all.has(path)) notes.push(t("edit.hiddenRoom", words));
      borders.push({ id, name, kind, community: kind === "room" ? idOf(parent) : "", polygons: parts.flat() });
    }
  }
  return { borders, notes };
}
