// The fields that limit a campaign to an area.

import { fill, h } from "../../core/dom.js";
import { BadInput } from "../../core/files.js";
import { fullNameOf } from "../../core/places.js";
import { readGeoJson } from "../../edit/geojson.js";
import { badge, field, fileButton, select } from "../../ui/parts.js";
import { placePicker } from "../../ui/picker.js";
import { attempt } from "../../ui/states.js";
import { t } from "./words.js";

/** @typedef {{element?: HTMLElement, read: () => object | undefined}} Fields */
/** @typedef {(name: string, polygons: Api.Polygons) => void} Take */

/** @returns {Fields} */
function circle() {
  const [lat, lon, radius] = [
    [-90, 90],
    [-180, 180],
    [1, undefined],
  ].map(([min, max]) => h("input", { type: "number", step: "any", required: true, min, max }));
  const fields = [field(t("campaigns.lat"), lat), field(t("campaigns.lon"), lon), field(t("campaigns.radius"), radius)];
  return {
    element: h("div", { class: "fields", css: { "--least": "120px" } }, fields),
    read: () => ({ circle: { lon: lon.valueAsNumber, lat: lat.valueAsNumber, radius_m: radius.valueAsNumber } }),
  };
}

/** @param {(take: Take) => Child} chooser @param {() => void} changed @returns {Fields} */
function polygons(chooser, changed) {
  const chosen = h("div");
  /** @type {Api.Polygons | undefined} */
  let coordinates;
  /** @type {Take} */
  function take(name, given) {
    coordinates = given;
    fill(chosen, badge(name, "accent", "shape"));
    changed();
  }
  function read() {
    if (!coordinates) throw new BadInput("area");
    return { type: "MultiPolygon", coordinates };
  }
  return { element: h("div", "stack", chooser(take), chosen), read };
}

/** @param {Take} take */
function fromFile(take) {
  const [controls, errors] = [h("div"), h("div")];
  /** @param {File} file */
  async function load(file) {
    const { outlines } = await readGeoJson(file);
    take(
      file.name,
      outlines.flatMap((it) => it.polygons),
    );
  }
  controls.append(
    fileButton(t("edit.chooseFile"), {}, ([file]) => file && attempt(controls, errors, () => load(file))),
  );
  return [controls, errors];
}

/** @param {() => void} changed told when a place or a file is chosen @param {AbortSignal} signal */
export function areaFields(changed, signal) {
  /** @param {Take} take */
  const fromPlace = (take) =>
    placePicker(
      t("campaigns.findPlace"),
      (it) => take(fullNameOf(it.path), it.polygons ?? []),
      signal,
      (it) => !!it.polygons,
    ).element;
  /** @type {Record<string, Fields>} */
  const kinds = {
    any: { read: () => undefined },
    place: polygons(fromPlace, changed),
    circle: circle(),
    file: polygons(fromFile, changed),
  };
  const more = h("div", "stack");
  const choice = select(
    /** @type {const} */ (["any", "place", "circle", "file"]).map((it) => [it, t(`campaigns.area.${it}`)]),
    "any",
    (it) => fill(more, kinds[it].element, it !== "any" && h("p", "hint", t("campaigns.areaHint"))),
  );
  return { choice: field(t("campaigns.area"), choice), more, read: () => kinds[choice.value].read() };
}
