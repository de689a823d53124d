// Boxes to write in. What is typed outlives the view, so leaving it or changing the language loses nothing.

import { h } from "../core/dom.js";
import { t } from "../core/i18n.js";
import { remembered } from "../core/session.js";
import { icon } from "./icons.js";

const drafts = remembered(() => /** @type {Map<string, string>} */ (new Map()));

/** @param {string} name tells this draft from all others @param {string} label @param {() => void} [entered] */
export function draftBox(name, label, entered) {
  const [box, kept] = [h("textarea", { rows: 1, placeholder: label, "aria-label": label }), drafts()];
  box.value = kept.get(name) ?? "";
  /** @param {string} text */
  const keep = (text) => (text ? kept.set(name, text) : kept.delete(name));
  box.addEventListener("input", () => keep(box.value));
  box.addEventListener("keydown", (event) => {
    // Enter also confirms a word in an input method, as for Chinese. Safari marks that only by the code 229.
    if (!entered || event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
    event.preventDefault();
    entered();
  });
  /** Removes what was sent, and keeps whatever has been typed since. */
  const clear = (sent = box.value) => {
    if (box.value.startsWith(sent)) box.value = box.value.slice(sent.length);
    keep(box.value);
  };
  return { box, clear };
}

/**
 * A box with a button that sends it.
 * @param {string} name
 * @param {string} label
 * @param {(text: string, clear: () => void) => void} send
 */
export function composer(name, label, send) {
  const submit = () => {
    const typed = box.value;
    if (typed.trim()) send(typed.trim(), () => clear(typed));
  };
  const { box, clear } = draftBox(name, label, submit);
  const props = { class: "button primary square", title: t("chat.send"), "aria-label": t("chat.send") };
  const [sender, tools] = [h("button", props, icon("send")), h("div", "row")];
  const element = h("form", "composer", box, h("div", "row between", tools, sender));
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    submit();
  });
  return { element, box, tools, sender };
}
