// A change of borders, from the first corner or the dropped file, through its review, until it is applied.
//
// It belongs to the version that it was begun on. If the network has moved on, nothing is sent until the person has
// asked to review it against the new one.

import { hasCode, list, Problem } from "../core/api.js";
import { emit } from "../core/bus.js";
import { BadInput } from "../core/files.js";
import { idOf, isPopUp, nameOf, parentOf, places, placesLoaded } from "../core/places.js";
import { networkPath, remembered } from "../core/session.js";
import { atlas } from "../map/atlas.js";
import { Shape } from "../map/shape.js";
import { bordersOf } from "./features.js";
import { fetchExport, parse, put } from "./file.js";
import { namingProperties, readGeoJson } from "./geojson.js";
import { idFrom, patch } from "./patch.js";
import { Sketch } from "./sketch.js";

/** @typedef {import("./patch.js").Border} Border */
/** The network that an edit began from. Its text is lacking until it has come. @typedef {{version: number, text?: string}} Base */
/**
 * @typedef {object} Dropped
 * @property {string} name
 * @property {import("./geojson.js").Outline[]} outlines
 * @property {Shape[]} shapes
 * @property {number} skipped
 * @property {string[]} properties
 * @property {string} property the one that names the features
 * @property {string} use `room`, `community`, or `border` for the one place that is being edited
 * @property {Base} base
 */

export class Draft {
  isOpen = false;
  /** The place whose border is changed, or "" for new places. */
  path = "";
  name = "";
  community = "";
  message = "";
  /** The sketch's. A dropped file has its own. @type {Base} */
  base = { version: 0 };
  /** @type {Sketch | null} */
  sketch = null;
  /** @type {Dropped | null} */
  file = null;
  /** @type {{file: Api.NetworkFile, outcome: Api.Applied, notes: string[]} | null} */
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
    /** @type {Base} */
    const base = { version: places().version };
    // If this fails, the review reads it.
    fetchExport().then(
      ({ text }) => Object.assign(base, { text: base.text ?? text }),
      () => {},
    );
    Object.assign(this, { path, sketch, base, error: null });
    this.changed();
  }

  /** A file that cannot be read leaves the draft as it was. @param {File} source */
  async read(source) {
    Object.assign(this, { reading: true, error: null });
    this.changed();
    try {
      const { outlines, skipped } = await readGeoJson(source);
      const [shapes, properties] = [outlines.map((it) => new Shape(it.polygons)), namingProperties(outlines)];
      await placesLoaded();
      const use = this.path ? "border" : atlas().box ? "room" : "community";
      const [base, property] = [await fetchExport().catch(() => ({ version: places().version })), properties[0] ?? ""];
      this.file = { name: source.name, outlines, shapes, skipped, properties, property, use, base };
      Object.assign(this, { review: null, conflict: null });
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

  /** The one border that was drawn, or that a file gives to one place. @returns {Border} */
  #border() {
    const { file, sketch } = this;
    if (file) return this.#ofPlace(file.outlines.flatMap((it) => it.polygons));
    sketch?.finish();
    if (!sketch || sketch.fault) throw new BadInput(sketch?.fault ?? "corners");
    if (this.path) return this.#ofPlace(sketch.polygons);
    const [id, name] = [idFrom(this.name), this.name.trim()];
    if (!id) throw new BadInput("name");
    if (isPopUp(`${this.home}/${id}`)) throw new BadInput("nameTaken", { name });
    return { id, name, kind: "room", community: idOf(this.home), must: "new", polygons: sketch.polygons };
  }

  /** The network as it is, which must be as the edit found it, unless the person has been told that it is not. */
  async #current() {
    const [now, { base }] = [await fetchExport(), this.file ?? this];
    const hasMoved = now.version !== base.version || now.text !== (base.text ?? now.text);
    if (hasMoved && !this.conflict) throw new Problem({ code: "outdated" });
    this.conflict = null;
    return Object.assign(base, now);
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
      const dropped = this.file;
      const source = dropped && dropped.use !== "border" ? dropped : this.#border();
      const now = await this.#current();
      const file = parse(now);
      const { borders, notes } =
        "outlines" in source ? await bordersOf(source, file, now.version) : { borders: [source], notes: [] };
      const outcome = await put(patch(file, borders), { dry_run: true }, now.version);
      // Another file may have been dropped meanwhile.
      if (dropped === this.file) this.review = { file, outcome, notes };
    });
  }

  /** @param {Api.NetworkFile} file @returns {Promise<Api.Applied>} */
  async #send(file) {
    try {
      return await put(file, { message: this.message.trim() }, (await this.#current()).version);
    } catch (error) {
      // If a reply was lost, it is this very edit that the network has moved on by.
      const again = hasCode(error, "outdated") && (await put(file, { dry_run: true }).catch(() => null));
      if (!again || again.changes.length) throw error;
      return again;
    }
  }

  /** @param {(version: number) => void} applied */
  apply(applied) {
    return this.#watchingForConflict(async () => {
      if (!this.review) return;
      const { version } = await this.#send(this.review.file);
      emit("resync");
      this.reset();
      applied(version);
    });
  }
}

export const draft = remembered(() => new Draft());

addEventListener("beforeunload", (event) => draft.all().some((it) => it.hasWork) && event.preventDefault());
