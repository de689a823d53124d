// Writes new borders into a network file, and leaves everything else in it as it was.

import { BadInput } from "../core/files.js";
import { closed } from "./rings.js";

/**
 * @typedef {object} Border
 * @property {string} id
 * @property {string} name for a place that is new
 * @property {"community" | "room"} kind
 * @property {string} [community] a room's; with none, the node puts it in the one that it overlaps most
 * @property {"new" | "existing"} [must] what the place has to be, if the person meant one or the other
 * @property {Api.Polygons} polygons
 */

/** The id that the node would make of a name. @param {string} name */
export function idFrom(name) {
  const words = name.normalize("NFC").toLowerCase().normalize("NFC");
  return (words.match(/[\p{Alphabetic}\p{N}\p{M}]+/gu) ?? []).join("-");
}

/** @param {Api.NetworkFile} file it is changed @param {Border[]} borders */
export function patch(file, borders) {
  // A file that lists no community has the one called `home`, unless it is about to get its own.
  file.communities ??= borders.some((it) => it.kind === "room" || it.must === "existing") ? [{ id: "home" }] : [];
  for (const { id, name, kind, community, must, polygons } of borders) {
    const parent = community ? file.communities.find((it) => it.id === community) : file;
    if (!parent) throw new BadInput("placeGone", { name: community ?? "" });
    if (kind === "room") parent.rooms ??= [];
    const siblings = (kind === "room" && parent.rooms) || file.communities;
    const [area, place] = [
      { type: "MultiPolygon", coordinates: closed(polygons) },
      siblings.find((it) => it.id === id),
    ];
    if (must === "new" && (place || id === "lobby")) throw new BadInput("nameTaken", { name });
    // A file leaves out a lobby that has no settings.
    if (must === "existing" && !place && id !== "lobby") throw new BadInput("placeGone", { name });
    if (!place) {
      siblings.push({ id, name, area });
      continue;
    }
    // A circle's centre is its community's site, which decides between overlapping communities.
    const { circle } = place.area ?? {};
    if (kind === "community" && circle) place.site ??= { lon: circle.lon, lat: circle.lat };
    place.area = area;
  }
  return file;
}
