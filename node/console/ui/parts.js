// The small pieces that every view is made of.

import { on } from "../core/bus.js";
import { h, newId } from "../core/dom.js";
import { clip, dateTime, relative } from "../core/format.js";
import { t } from "../core/i18n.js";
import { icon } from "./icons.js";
import { markdown } from "./markdown.js";

/** @typedef {import("./icons.js").IconName} IconName */

const CODE_MAX = 50_000;

/** @param {Child} label @param {() => unknown} onclick @param {string} [kind] @param {IconName} [symbol] */
export function button(label, onclick, kind = "", symbol) {
  return h(
    "button",
    { type: "button", class: `button ${kind}`, onclick: () => onclick() },
    symbol && icon(symbol),
    label,
  );
}

/** @param {IconName} symbol @param {string} label @param {() => unknown} onclick */
export function iconButton(symbol, label, onclick) {
  const props = { type: "button", class: "button quiet square", title: label, "aria-label": label };
  return h("button", { ...props, onclick: () => onclick() }, icon(symbol));
}

/** @param {string} label @param {string} href @param {IconName} [symbol] */
export function linkButton(label, href, symbol, kind = "") {
  return h("a", { class: `button ${kind}`, href }, symbol && icon(symbol), label);
}

/** @param {Child} label @param {string} [tone] a task's state, or `accent` @param {IconName} [symbol] */
export const badge = (label, tone = "", symbol) => h("span", `badge ${tone}`, symbol && icon(symbol), label);

/** @param {Api.State} state */
export const stateBadge = (state) => badge([h("i", "dot"), t(`state.${state}`)], state);

/** @param {string} label @param {HTMLElement} control @param {string} [hint] */
export function field(label, control, hint) {
  const input = control.querySelector("input") ?? control;
  input.id ||= newId();
  return h("div", "field", h("label", { for: input.id }, label), control, hint && h("small", "", hint));
}

/** @param {[string, string][]} options values with their labels @param {string} value @param {(value: string) => void} chosen */
export function select(options, value, chosen) {
  const all = options.map(([it, label]) => new Option(label, it, false, it === value));
  const element = h("select", "", all);
  element.addEventListener("change", () => chosen(element.value));
  return element;
}

/**
 * A few choices side by side, which are radio buttons to the keyboard.
 * @template {string} T
 * @param {string} label
 * @param {[T, string][]} options
 * @param {string} value
 * @param {(value: T) => void} chosen
 */
export function segmented(label, options, value, chosen) {
  const name = newId();
  const choices = options.map(([it, words]) => {
    const radio = h("input", { type: "radio", name, checked: it === value, onchange: () => chosen(it) });
    return h("label", "", radio, h("span", "", words));
  });
  return h("div", { class: "segmented", role: "radiogroup", "aria-label": label }, choices);
}

/** @param {string} title @param {...Child} children */
export const section = (title, ...children) => h("section", "section", h("h3", "", title), children);

/** Terms and their values. One with no value is left out. @param {[string, Child][]} pairs */
export function facts(pairs) {
  const given = pairs.filter(([, value]) => value !== null && value !== undefined && value !== false && value !== "");
  const rows = given.map(([name, value]) => h("div", "", h("dt", "", name), h("dd", "", value)));
  return h("dl", "facts", rows);
}

/** A time such as "5 min ago", which keeps itself current. @param {string} time */
export const ago = (time) => h("time", { class: "ago", datetime: time, title: dateTime(time) }, relative(time));

on("pulse", () => {
  for (const element of document.querySelectorAll("time.ago")) {
    const words = relative(element.getAttribute("datetime") ?? "");
    if (element.textContent !== words) element.textContent = words;
  }
});

/** Text or JSON, exactly as it is. @param {unknown} value */
export function code(value) {
  const text = typeof value === "string" ? value : JSON.stringify(value, null, 2);
  return h("pre", { tabindex: 0 }, clip(text ?? "", CODE_MAX));
}

/** A task's result, which is an agent's words or JSON. @param {unknown} value */
export const result = (value) => (typeof value === "string" ? markdown(value) : code(value));

/** @param {Child} summary @param {...Child} children */
export const folded = (summary, ...children) => h("details", "", h("summary", "", icon("right"), summary), children);

/** A button that opens the file chooser. @param {string} label @param {Props} props @param {(files: File[]) => void} chosen */
export function fileButton(label, props, chosen) {
  const input = h("input", { type: "file", class: "unseen", ...props });
  input.addEventListener("change", () => {
    chosen([...(input.files ?? [])]);
    input.value = "";
  });
  return h("label", "button", icon("upload"), label, input);
}

/** Lets files be dropped on an element. @param {HTMLElement} element @param {(files: File[]) => void} dropped */
export function acceptDrops(element, dropped) {
  element.addEventListener("dragover", (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    element.classList.add("dropping");
  });
  element.addEventListener("dragleave", () => element.classList.remove("dropping"));
  element.addEventListener("drop", (event) => {
    element.classList.remove("dropping");
    if (!event.dataTransfer?.files.length) return;
    event.preventDefault();
    dropped([...event.dataTransfer.files]);
  });
}

/** Leads from a detail back to its list, where the screen is too narrow for both. @param {string} href */
export function backLink(href) {
  return h("a", { class: "button quiet square back", href, "aria-label": t("common.back") }, icon("left"));
}
