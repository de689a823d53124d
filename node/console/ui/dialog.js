// Modal dialogs. The browser keeps the focus inside one, closes it on Escape, and gives the focus back.

import { h } from "../core/dom.js";
import { t } from "../core/i18n.js";
import { button, iconButton } from "./parts.js";
import { attempt } from "./states.js";

/**
 * Opens a dialog, which also closes when `signal` ends.
 * @param {{title: string, kind?: string, isForm?: boolean, signal: AbortSignal}} options
 * @param {...Child} children
 */
export function openDialog({ title, kind = "", isForm = kind === "form", signal }, ...children) {
  /** @type {() => void} */
  const close = () => dialog.close();
  const head = h("header", "", h("h2", "", title), iconButton("close", t("common.close"), close));
  // It takes the focus, so that the arrow keys scroll it at once.
  const body = h("div", { class: "dialog-body", tabindex: -1, autofocus: true }, children);
  const dialog = h("dialog", { class: kind, "aria-label": title }, head, body);
  dialog.addEventListener("close", () => dialog.remove());
  // A form is not given up for a stray click.
  dialog.addEventListener("pointerdown", (event) => event.target === dialog && !isForm && close());
  signal.addEventListener("abort", close);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * Asks before doing something. The dialog stays open, with what was typed, until `work` succeeds.
 * @param {{title: string, action: string, danger?: boolean, signal: AbortSignal}} options
 * @param {Child} body
 * @param {() => Promise<unknown>} work
 */
export function ask({ title, action, danger, signal }, body, work) {
  const errors = h("div");
  const submit = h("button", `button ${danger ? "danger" : "primary"}`, action);
  const back = button(t("common.back"), () => dialog.close());
  const form = h("form", "stack", body, errors, h("div", "row end", back, submit));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(form, errors, () => work().then(() => dialog.close()));
  });
  const dialog = openDialog({ title, kind: "form", signal }, form);
  (form.querySelector("input") ?? back).focus();
  return dialog;
}
