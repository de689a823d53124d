// A change of borders, from the first corner or the dropped file, through its review, until it is applied.
//
// It belongs to the version that it was begun on. If the network has moved on, nothing is sent until the person has
// asked to review it against the new one.

import { call, hasCode, list, Problem, send } from "../core/api.js";
import { emit } from "../core/bus.js";
import { BadInput } from "../core/files.js";
import { idOf, isPopUp, nameOf, parentOf, places } from "../core/places.js";
import { networkPath, remembered } from "../core/session.js";
import { atlas } from "../map/atlas.js";
import { overlaps } from "../map/camera.js";
import { Shape } from "../map/shape.js";
import { labelOf, namingProperties, readGeoJson } from "./geojson.js";
import { idFrom, patch } from "./patch.js";
import { Sketch } from "./sketch.js";

/** @typedef {import("./patch.js").Border} Border */
/**
 * @typedef {object} Dropped
 * @property {string} name
 * @property {import("./geojson.js").Outline[]} outlines
 * @property {Shape[]} shapes
 * @property {number} skipped
 * @property {string[]} properties
 * @property {string} property the one that names the features
 * @property {string} use `room`, `community`, or `border` for the one place that is being edited
 */

export class Draft {
  isOpen = false;
  /** The place whose border is changed, or "" for new places. */
  path = "";
  name = "";
  community = "";
  message = "";
  version = 0;
  /** @type {Sketch | null} */
  sketch = null;
  /** @type {Dropped | null} */
  file = null;
  /** @type {{file: Api.NetworkFile, outcome: Api.Applied} | null} */
  review = null;
  /** Set once the network is found to have moved on. @type {{latest?: Api.Version} | null} */
  conflict = null;
  /** Why the last file could not be read. @type {unknown} */
  error = null;
  reading = false;
  changed = () => {};

  get hasWork() {
    return !!this.file || !!this.sketch?.isTouched;
  }

  reset() {
    Object.assign(this, new Draft(), { isOpen: this.isOpen, changed: this.changed });
    this.changed();
  }

  /** Begins on a place's border, or with "" on a new room. @param {string} path */
  reshape(path) {
    if (isPopUp(path)) {
      this.error = new BadInput("popUp", { name: nameOf(path) });
      return this.changed();
    }
    const sketch = new Sketch(places().all.get(path)?.polygons ?? null, () => this.changed());
    Object.assign(this, { path, sketch, version: places().version, error: null });
    this.changed();
  }

  /** A file that cannot be read leaves the draft as it was. @param {File} source */
  async read(source) {
    Object.assign(this, { reading: true, error: null });
    this.changed();
    try {
      const { outlines, skipped } = await readGeoJson(source);
      const [shapes, properties] = [outlines.map((it) => new Shape(it.polygons)), namingProperties(outlines)];
      const use = this.path ? "border" : atlas().box ? "room" : "community";
      this.file = { name: source.name, outlines, shapes, skipped, properties, property: properties[0] ?? "", use };
      Object.assign(this, { version: this.version || places().version, review: null, conflict: null });
    } catch (error) {
      this.error = error;
    }
    this.reading = false;
    this.changed();
  }

  /** The community of a new room: the one chosen, or else that under the drawing, or else the nearest. */
  get home() {
    if (this.community) return this.community;
    const all = atlas().communities;
    if (!all.length || !this.sketch?.rings[0].length) {
      return [...places().all.values()].find((it) => it.kind === "community")?.path ?? "";
    }
    const { anchor } = new Shape(this.sketch.polygons);
    const away = (/** @type {Shape} */ it) => Math.hypot(it.anchor[0] - anchor[0], it.anchor[1] - anchor[1]);
    const under = all.findLast((it) => it.shape.contains(anchor));
    return (under ?? all.reduce((a, b) => (away(b.shape) < away(a.shape) ? b : a))).place.path;
  }

  /** @param {Api.Polygons} polygons @returns {Border} */
  #ofPlace(polygons) {
    const [id, name, isRoom] = [idOf(this.path), nameOf(this.path), this.path.split("/").length > 2];
    const community = isRoom ? idOf(parentOf(this.path)) : undefined;
    return { id, name, kind: isRoom ? "room" : "community", community, must: "existing", polygons };
  }

  /** Features of one name make one place, and replace the border of a place of that name nearby. @param {Dropped} file */
  #ofFile({ name: fileName, outlines, shapes, property, use }) {
    const kind = use === "room" ? "room" : "community";
    /** @type {Map<string, string[]>} */
    const namesakes = new Map();
    for (const place of places().all.values()) {
      if (place.kind !== kind || place.pop_up) continue;
      for (const id of new Set([idOf(place.path), idFrom(place.name)])) {
        if (!namesakes.get(id)?.push(place.path)) namesakes.set(id, [place.path]);
      }
    }
    /** @type {Map<string, Border>} */
    const borders = new Map();
    for (const [at, outline] of outlines.entries()) {
      const [label, stem] = [labelOf(outline, property), fileName.replace(/\.\w+$/, "")];
      const name = idFrom(label) ? label : outlines.length > 1 ? `${stem} ${at + 1}` : stem;
      const [{ box, anchor }, same] = [shapes[at], namesakes.get(idFrom(name)) ?? []];
      const shapeOf = (/** @type {string} */ path) => atlas().of(path)?.shape;
      const path =
        same.find((it) => kind === "community" || shapeOf(it)?.contains(anchor)) ??
        same.find((it) => overlaps(shapeOf(it)?.box ?? box, box) || shapeOf(parentOf(it))?.contains(anchor));
      const [id, community] = path ? [idOf(path), kind === "room" ? idOf(parentOf(path)) : ""] : [idFrom(name), ""];
      const border = borders.get(path ?? id) ?? { id, name, kind, community, polygons: [] };
      borders.set(path ?? id, { ...border, polygons: border.polygons.concat(outline.polygons) });
    }
    return [...borders.values()];
  }

  /** @returns {Border[]} */
  #borders() {
    const { file, sketch } = this;
    if (file)
      return file.use === "border" ? [this.#ofPlace(file.outlines.flatMap((it) => it.polygons))] : this.#ofFile(file);
    sketch?.finish();
    if (!sketch || sketch.fault) throw new BadInput(sketch?.fault ?? "corners");
    if (this.path) return [this.#ofPlace(sketch.polygons)];
    const [id, name] = [idFrom(this.name), this.name.trim()];
    if (!id) throw new BadInput("name");
    if (isPopUp(`${this.home}/${id}`)) throw new BadInput("nameTaken", { name });
    return [{ id, name, kind: "room", community: idOf(this.home), must: "new", polygons: sketch.polygons }];
  }

  /** @param {Api.NetworkFile} body @param {import("../core/api.js").Query} query @returns {Promise<Api.Applied>} */
  #put(body, query) {
    return call("PUT", networkPath(), { body, query, headers: { "If-Match": `"${this.version}"` } });
  }

  /** @param {() => Promise<void>} work */
  async #watchingForConflict(work) {
    try {
      await work();
    } catch (error) {
      if (!hasCode(error, "outdated")) throw error;
      /** @type {Api.Page<Api.Version> | null} */
      const versions = await list(networkPath("versions"), {}, 1).catch(() => null);
      Object.assign(this, { review: null, conflict: { latest: versions?.items[0] } });
    } finally {
      this.changed();
    }
  }

  /** Asks the node what would change. After a conflict, that is against the version now current. */
  check() {
    return this.#watchingForConflict(async () => {
      const borders = this.#borders();
      const response = await send("GET", networkPath());
      const version = Number(response.headers.get("ETag")?.replace(/\D/g, ""));
      if (this.conflict) Object.assign(this, { version, conflict: null });
      if (version !== this.version) throw new Problem({ code: "outdated" });
      const file = patch(await response.json(), borders);
      this.review = { file, outcome: await this.#put(file, { dry_run: true }) };
    });
  }

  /** @param {(version: number) => void} applied */
  apply(applied) {
    return this.#watchingForConflict(async () => {
      if (!this.review) return;
      const { version } = await this.#put(this.review.file, { message: this.message.trim() });
      emit("resync");
      this.reset();
      applied(version);
    });
  }
}

export const draft = remembered(() => new Draft());
