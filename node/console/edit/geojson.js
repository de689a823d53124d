// Reads the polygons out of a GeoJSON file, and names the cause when it cannot.
//
// It checks only what a preview needs. The node repairs rings, and its warnings show in the review.

import { BadInput, readText } from "../core/files.js";

/** @typedef {{properties: Record<string, unknown>, polygons: Api.Polygons}} Outline */

const FILE_MAX_MIB = 64;
const DEPTH_MAX = 16;
const OTHER_FORMATS = /\.(shp|shx|dbf|zip|gpkg|kml|kmz|gpx|gml|fgb)$/i;
/** WGS 84, and the datums that lie within metres of it. */
const DEGREES = /CRS:?8[34]|WGS ?84$|\b(4326|4979|4269|4258|4283|7844|4617|4490|4674|4167|6668|4171)$/i;

/** @param {unknown} value @returns {value is Record<string, unknown>} */
const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/** One JSON value, or one on each line. @param {string} text @returns {unknown} */
function parse(text) {
  try {
    return JSON.parse(text);
  } catch (error) {
    const lines = text.replaceAll("\u001e", "\n").split(/[\r\n]/);
    try {
      return lines.filter((line) => line.trim()).map((line) => JSON.parse(line));
    } catch {
      if (!/^\s*[{[]/.test(text)) throw new BadInput("notGeoJson");
      throw new BadInput("json", { detail: error instanceof Error ? error.message : "" });
    }
  }
}

/** @param {unknown} value @returns {unknown[]} */
function listOf(value) {
  if (!Array.isArray(value)) throw new BadInput("nesting");
  return value;
}

/** @param {unknown} value @returns {Api.Position} */
function position(value) {
  const [lon, lat] = listOf(value).map((it) => {
    if (Array.isArray(it)) throw new BadInput("nesting");
    return typeof it === "number" || (typeof it === "string" && it.trim()) ? Number(it) : Number.NaN;
  });
  const shown = () => ({ position: JSON.stringify(value).slice(0, 60) });
  if (!Number.isFinite(lon) || !Number.isFinite(lat)) throw new BadInput("position", shown());
  if (Math.abs(lon) > 360 || Math.abs(lat) > 360) throw new BadInput("projected", shown());
  if (Math.abs(lat) > 90.00001) throw new BadInput("swapped", shown());
  return [lon, lat];
}

/** @param {unknown} geometry @returns {Api.Polygons} */
function polygonsOf(geometry, depth = 0) {
  if (!isObject(geometry)) return [];
  if (depth > DEPTH_MAX) throw new BadInput("nesting");
  checkSystem(geometry);
  const { type, coordinates, geometries } = geometry;
  if (type === "GeometryCollection") return listOf(geometries).flatMap((it) => polygonsOf(it, depth + 1));
  const polygons = type === "Polygon" ? [coordinates] : type === "MultiPolygon" ? listOf(coordinates) : [];
  const rings = (/** @type {unknown} */ polygon) => listOf(polygon).map((ring) => listOf(ring).map(position));
  return polygons.map((it) => rings(it).filter((ring) => ring.length >= 3)).filter((it) => it.length);
}

/** @param {Record<string, unknown>} object */
function checkSystem({ crs }) {
  const name = isObject(crs) && isObject(crs.properties) ? (crs.properties.name ?? crs.properties.code) : null;
  if (name && !DEGREES.test(String(name))) throw new BadInput("crs", { crs: String(name).slice(0, 80) });
}

/** @param {unknown} value @returns {Outline[]} */
function outlinesOf(value, depth = 0) {
  if (depth > DEPTH_MAX) throw new BadInput("notGeoJson");
  if (Array.isArray(value)) return value.flatMap((it) => outlinesOf(it, depth + 1));
  if (!isObject(value)) throw new BadInput("notGeoJson");
  if (value.type === "Topology" || value.spatialReference) throw new BadInput("format");
  checkSystem(value);
  if (Array.isArray(value.features)) return outlinesOf(value.features, depth + 1);
  if (!["geometry", "coordinates", "geometries"].some((it) => it in value) && value.type !== "Feature") {
    throw new BadInput("notGeoJson");
  }
  const properties = isObject(value.properties) ? value.properties : {};
  return [{ properties, polygons: polygonsOf("geometry" in value ? value.geometry : value) }];
}

/** @param {File} file @returns {Promise<{outlines: Outline[], skipped: number}>} `skipped` features had no polygon */
export async function readGeoJson(file) {
  if (OTHER_FORMATS.test(file.name)) throw new BadInput("format");
  const all = outlinesOf(parse(await readText(file, FILE_MAX_MIB)));
  const outlines = all.filter((it) => it.polygons.length);
  if (!outlines.length) throw new BadInput("noPolygons");
  return { outlines, skipped: all.length - outlines.length };
}

/** A feature's value of a property, if it can serve as a name. @param {Outline} outline @param {string} property */
export function labelOf({ properties }, property) {
  const value = properties[property];
  return typeof value === "string" || typeof value === "number" ? String(value).trim() : "";
}

/** The properties that could name the features, the likeliest first. @param {Outline[]} outlines */
export function namingProperties(outlines) {
  const sample = outlines.slice(0, 500);
  const scored = [...new Set(sample.flatMap((it) => Object.keys(it.properties)))].map((property) => {
    const labels = [...new Set(sample.map((it) => labelOf(it, property)))].filter(Boolean);
    const worded = labels.filter((label) => /\p{L}{2}/u.test(label)).length;
    const hint = /^(name|名称)$/i.test(property) ? 2 : /name|title|label/i.test(property) ? 0.5 : 0;
    return { property, score: labels.length && (labels.length + 2 * worded) / sample.length + hint };
  });
  return scored
    .filter((it) => it.score)
    .sort((a, b) => b.score - a.score)
    .map((it) => it.property);
}
