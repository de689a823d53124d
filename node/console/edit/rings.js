// Checks of a drawn border. The node would repair one that crosses itself, but hardly into what was meant.

/** @typedef {Api.Position} Position */

/** Positive if `c` is to the left of the line from `a` to `b`. @param {Position} a @param {Position} b @param {Position} c */
const side = (a, b, c) => (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0]);

/** A point where a ring crosses itself. @param {Position[]} ring without its closing point @returns {Position | null} */
export function crossingOf(ring) {
  const edges = ring.map((a, at) => {
    const b = ring[(at + 1) % ring.length];
    return { a, b, west: Math.min(a[0], b[0]), east: Math.max(a[0], b[0]) };
  });
  edges.sort((one, other) => one.west - other.west);
  for (const [at, { a, b, east }] of edges.entries()) {
    for (let next = at + 1; next < edges.length && edges[next].west <= east; next++) {
      const { a: c, b: d } = edges[next];
      const [from, to] = [side(c, d, a), side(c, d, b)];
      if (from * to >= 0 || side(a, b, c) * side(a, b, d) >= 0) continue;
      const share = from / (from - to);
      return [a[0] + share * (b[0] - a[0]), a[1] + share * (b[1] - a[1])];
    }
  }
  return null;
}

/** Whether all of a ring's corners lie on one line. @param {Position[]} ring */
export const isFlat = (ring) => ring.every((it, at) => Math.abs(side(ring[0], ring.at(at - 1) ?? it, it)) < 1e-16);

/** @param {Position[]} ring */
const isClosed = (ring) => String(ring[0]) === String(ring.at(-1));

/** Rings as they are edited, with each corner once. @param {Api.Polygons} polygons */
export const opened = (polygons) =>
  polygons.map((it) => it.map((ring) => ring.slice(0, isClosed(ring) ? -1 : undefined)));

/** Rings as GeoJSON has them. @param {Api.Polygons} polygons */
export const closed = (polygons) =>
  polygons.map((it) => it.map((ring) => (isClosed(ring) ? ring : [...ring, ring[0]])));
