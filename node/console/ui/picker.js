// A search box that suggests communities and rooms.

import { on } from "../core/bus.js";
import { fill, h, newId } from "../core/dom.js";
import { t } from "../core/i18n.js";
import { findPlaces, nameOf, parentOf } from "../core/places.js";
import { icon } from "./icons.js";

/** @typedef {import("../core/places.js").Place} Place */

const SUGGESTIONS = 8;

/**
 * @param {string} label
 * @param {(place: Place) => void} picked
 * @param {AbortSignal} signal
 * @param {(place: Place) => boolean} [allowed]
 */
export function placePicker(label, picked, signal, allowed = () => true) {
  const id = newId();
  const options = h("div", { id, class: "options", role: "listbox", "aria-label": label, hidden: true });
  const roles = { role: "combobox", "aria-controls": id, "aria-expanded": false, "aria-autocomplete": "list" };
  const input = h("input", { ...roles, type: "text", placeholder: label, "aria-label": label, autocomplete: "off" });
  /** @type {Place[]} */
  let found = [];
  let active = 0;

  /** @param {boolean} open */
  function setOpen(open) {
    options.hidden = !open;
    input.ariaExpanded = String(open);
    if (open && found.length) input.setAttribute("aria-activedescendant", `${id}-${active}`);
    else input.removeAttribute("aria-activedescendant");
  }

  /** @param {Place} place */
  function pick(place) {
    setOpen(false);
    input.value = "";
    picked(place);
  }

  function render() {
    const rows = found.map((place, at) =>
      h(
        "div",
        { id: `${id}-${at}`, role: "option", "aria-selected": at === active, onclick: () => pick(place) },
        icon(place.pop_up ? "clock" : place.kind === "room" ? "rooms" : "shape"),
        h("span", "cut", nameOf(place.path)),
        h("small", "cut", place.kind === "room" ? nameOf(parentOf(place.path)) : t("place.community")),
      ),
    );
    fill(options, rows.length ? rows : h("p", "muted", t("place.noMatch")));
    setOpen(true);
  }

  function search() {
    [found, active] = [findPlaces(input.value).filter(allowed).slice(0, SUGGESTIONS), 0];
    render();
  }

  on("places", () => options.hidden || search(), signal);
  // The box keeps the focus while an option is clicked.
  options.addEventListener("mousedown", (event) => event.preventDefault());
  input.addEventListener("input", search);
  input.addEventListener("click", search);
  input.addEventListener("blur", () => setOpen(false));
  input.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing) return;
    if (step && options.hidden) search();
    else if (options.hidden) return;
    else if (step) {
      active = (active + step + found.length) % (found.length || 1);
      render();
    } else if (event.key === "Enter" && found[active]) pick(found[active]);
    else if (event.key === "Escape") setOpen(false);
    else return;
    event.preventDefault();
  });
  return { element: h("div", "picker", icon("search"), input, options), input };
}
