// The editor's panel, which leads from choosing what to change to applying it.

import { on } from "../core/bus.js";
import { fill, h, show } from "../core/dom.js";
import { BadInput } from "../core/files.js";
import { t } from "../core/i18n.js";
import { findPlaces, fullNameOf, places } from "../core/places.js";
import { atlas } from "../map/atlas.js";
import { union } from "../map/camera.js";
import { ask } from "../ui/dialog.js";
import { icon } from "../ui/icons.js";
import { repeatable } from "../ui/once.js";
import { button, field, fileButton, iconButton, select } from "../ui/parts.js";
import { placePicker } from "../ui/picker.js";
import { attempt, failure, loading, toast } from "../ui/states.js";
import { draft as currentDraft } from "./draft.js";
import { labelOf } from "./geojson.js";
import { editLayer } from "./layer.js";
import { conflictStep, reviewStep } from "./review.js";

/** @typedef {import("./draft.js").Draft} Draft */
/** @typedef {[string, string][]} Options */

/** @param {Draft} draft */
const chooseFile = (draft) => fileButton(t("edit.chooseFile"), {}, ([file]) => file && draft.read(file));

/** @param {import("../ui/icons.js").IconName} symbol @param {string} title @param {string} text @param {Child} control */
const way = (symbol, title, text, control) =>
  h("section", "way", h("span", "emblem", icon(symbol)), h("h3", "", title), h("p", "muted", text), control);

/** @param {Draft} draft @param {import("./draft.js").Dropped} file */
function fileStep(draft, file) {
  /** @type {Options} */
  const uses = [
    ["room", t("edit.asRooms")],
    ["community", t("edit.asCommunities")],
  ];
  if (draft.path) uses.unshift(["border", t("edit.asBorder", { name: fullNameOf(draft.path) })]);
  /** @type {Options} */
  const names = file.properties.map((it) => [it, `${it} (${labelOf(file.outlines[0], it).slice(0, 30) || "…"})`]);
  /** @param {"use" | "property"} setting */
  const set = (setting) => (/** @type {string} */ value) => {
    file[setting] = value;
    draft.changed();
  };
  const skipped = file.skipped > 0 && t("edit.skipped", { count: file.skipped });
  return [
    h(
      "div",
      "surface inset",
      h("strong", "row", icon("file"), h("span", "cut", file.name)),
      h("p", "muted", t("edit.found", { count: file.outlines.length }), " ", skipped),
    ),
    field(t("edit.useAs"), select(uses, file.use, set("use"))),
    file.use !== "border" &&
      names.length > 0 &&
      field(t("edit.nameFrom"), select(names, file.property, set("property")), t("edit.nameHint")),
  ];
}

/** What a new room is called, and where it belongs. @param {Draft} draft */
function newRoomFields(draft) {
  const name = h("input", { type: "text", value: draft.name, maxlength: 100 });
  name.addEventListener("input", () => {
    draft.name = name.value;
  });
  /** @type {Options} */
  const options = findPlaces("", "community").map((it) => [it.path, it.name]);
  const community = select([["", t("edit.underDrawing")], ...options], draft.community, (path) => {
    draft.community = path;
  });
  return [field(t("edit.name"), name), field(t("place.community"), community)];
}

/** @param {import("./sketch.js").Sketch} sketch */
function sketchTools(sketch) {
  /** @param {boolean} enabled @param {HTMLButtonElement} control */
  const only = (enabled, control) => Object.assign(control, { disabled: !enabled });
  const [finish, remove] = [() => sketch.finish(), () => sketch.removeSelected()];
  return [
    h("p", "muted", t(sketch.drawing ? "edit.drawHelp" : "edit.shapeHelp")),
    h(
      "div",
      "row wrap",
      sketch.drawing
        ? only(sketch.canFinish, button(t("edit.finish"), finish, "small", "check"))
        : only(sketch.canRemove, button(t("edit.removeCorner"), remove, "small", "trash")),
      only(sketch.isTouched, repeatable(button(t("edit.undo"), () => sketch.undo(), "small", "undo"))),
      !sketch.drawing && button(t("edit.restart"), () => sketch.restart(), "small", "shape"),
    ),
    h("p", "hint wide-only", t(sketch.drawing ? "edit.drawKeys" : "edit.shapeKeys")),
  ];
}

/** @param {import("../map/surface.js").Surface} map @param {() => void} close @param {AbortSignal} signal */
export function editPanel(map, close, signal) {
  const draft = currentDraft();
  const [step, tools, errors, actions] = [h("div", "stack"), h("div", "stack tools"), h("div"), h("footer", "row end")];
  const corners = h("p", { class: "hint", role: "status" });
  const content = h("div", { class: "stack", tabindex: -1 }, step, tools, corners);
  let [shownFile, shownStage] = [draft.file, ""];

  /** @param {() => void} then */
  function discard(then) {
    let isSure = !draft.hasWork;
    const drop = () => {
      if (!isSure) return;
      draft.reset();
      then();
    };
    if (isSure) return drop();
    const options = { title: t("edit.discardTitle"), action: t("edit.discard"), danger: true, signal };
    const confirm = async () => {
      isSure = true;
    };
    // Nothing outside a dialog can take the focus until it has closed.
    ask(options, h("p", "", t("edit.discardText")), confirm).addEventListener("close", drop);
  }

  /** @param {string} path */
  function begin(path) {
    const region = path && atlas().of(path);
    if (region) map.fit(region.shape.box, { share: 0.6 });
    draft.reshape(path);
    map.element.focus();
  }

  function startStep() {
    const picker = placePicker(
      t("edit.find"),
      (place) => begin(place.path),
      signal,
      (place) => !place.pop_up,
    );
    const draw = button(t("edit.draw"), () => begin(""), "primary");
    return [
      way("shape", t("edit.newRoom"), t("edit.newRoomText"), draw),
      way("pen", t("edit.reshape"), t("edit.reshapeText"), picker.element),
      way("file", t("edit.import"), t("edit.importText"), chooseFile(draft)),
    ];
  }

  /** @param {Partial<Draft>} change */
  const backTo = (change) =>
    button(t("common.back"), () => {
      Object.assign(draft, change);
      render();
    });
  /** @param {string} label @param {() => Promise<void>} work */
  const next = (label, work) => button(label, () => attempt(actions, errors, work), "primary");
  /** @param {number} version */
  function applied(version) {
    toast(t("edit.applied", { version }));
    if (signal.aborted) draft.isOpen = false;
    else close();
  }

  /** @returns {[name: string, body: () => Child, buttons: () => Child]} */
  function stage() {
    const { conflict, review, file, sketch, path } = draft;
    const check = (label = t("edit.review")) => next(label, () => draft.check());
    if (draft.reading) return ["reading", loading, () => null];
    if (conflict) return ["conflict", () => conflictStep(conflict), () => check(t("edit.reviewAgain"))];
    if (review) {
      const apply = () => review.outcome.changes.length > 0 && next(t("edit.apply"), () => draft.apply(applied));
      return ["review", () => reviewStep(draft, review), () => [backTo({ review: null }), apply()]];
    }
    if (file) return ["file", () => fileStep(draft, file), () => [backTo({ file: null }), check()]];
    // An edit belongs to the version of the map that it is begun on.
    if (!sketch && !places().version) return ["waiting", loading, () => null];
    if (!sketch) return ["start", startStep, () => null];
    const body = () => (path ? h("h3", "", fullNameOf(path)) : [h("h3", "", t("edit.newRoom")), newRoomFields(draft)]);
    return ["sketch", body, () => [button(t("edit.discard"), () => discard(() => {})), check()]];
  }

  function render() {
    const [name, body, buttons] = stage();
    const sketch = name === "sketch" ? draft.sketch : null;
    // A new step is read from its top, and the key that led to it cannot press its last button.
    if (name !== shownStage && document.activeElement !== map.element) content.focus();
    shownStage = name;
    show(step, [name, draft.file?.use], body);
    show(actions, name, buttons);
    const abilities = sketch && [sketch.drawing, sketch.canFinish, sketch.canRemove, sketch.isTouched];
    show(tools, abilities, () => sketch && [sketchTools(sketch), draft.path && h("div", "row", chooseFile(draft))]);
    corners.textContent = sketch && t("edit.corners", { count: sketch.rings.flat().length });
    const error = draft.error ?? (sketch?.crossing && new BadInput("crossing"));
    fill(errors, !!error && failure(error));
    draft.error = null;
    if (draft.file && draft.file !== shownFile) map.fit(union(draft.file.shapes.map((it) => it.box)));
    shownFile = draft.file;
    map.redraw();
  }

  draft.changed = () => signal.aborted || render();
  on("places", () => shownStage === "waiting" && render(), signal);
  map.add(editLayer(map, draft), signal);
  render();
  const head = h(
    "header",
    "row between",
    h("h2", "", t("edit.title")),
    iconButton("close", t("edit.close"), () => discard(close)),
  );
  return h("section", { class: "editor", tabindex: -1, "aria-label": t("edit.title") }, head, content, errors, actions);
}
