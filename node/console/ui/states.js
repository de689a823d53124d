// What is shown in place of data: nothing yet, nothing at all, or what went wrong.

import { Problem } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { BadInput } from "../core/files.js";
import { t, term } from "../core/i18n.js";
import { icon } from "./icons.js";
import { button } from "./parts.js";

/** @typedef {import("./icons.js").IconName} IconName */

const TOAST_MS = 5000;

export function loading(lines = 3) {
  const bars = Array.from({ length: lines }, () => h("i"));
  return h("div", { class: "loading", role: "status", "aria-label": t("common.loading") }, bars);
}

/** @param {IconName} symbol @param {string} title @param {Child} [text] @param {...Child} more */
export function empty(symbol, title, text, ...more) {
  return h("div", "empty", h("span", "emblem", icon(symbol)), h("h2", "", title), text && h("p", "", text), more);
}

/** @param {"info" | "waiting" | "failed"} tone @param {...Child} children */
export function notice(tone, ...children) {
  const props = { class: `notice ${tone}`, role: tone === "failed" ? "alert" : undefined };
  return h("div", props, icon(tone === "info" ? "info" : "alert"), h("div", "", children));
}

/** The node and the tables put `backticks` round names and commands. @param {string} text */
export const withCode = (text) => text.split(/`([^`\n]+)`/).map((part, at) => (at % 2 ? h("code", "", part) : part));

/** An error in the reader's language, and the node's own account of it. @param {unknown} error */
function explain(error) {
  if (error instanceof BadInput) return { title: term("input", error.message, error.values), detail: "" };
  if (!(error instanceof Problem)) {
    reportError(error);
    return { title: t("problem.other"), detail: String(error) };
  }
  const title = term("problem", error.code, {}, t(error.status === 503 ? "problem.busy" : "problem.other"));
  return { title, detail: error.message.replace(/^[a-z]/, (first) => first.toUpperCase()) };
}

/** An error beside what caused it. @param {unknown} error @param {() => unknown} [retry] */
export function failure(error, retry) {
  const { title, detail } = explain(error);
  return notice(
    "failed",
    h(detail ? "strong" : "p", "", withCode(title)),
    detail && h("p", { lang: "en" }, withCode(detail)),
    retry && button(t("common.retry"), retry, "small"),
  );
}

/** An error in place of a whole view. @param {unknown} error @param {() => unknown} [retry] */
export function failedView(error, retry) {
  const { title, detail } = explain(error);
  const isFinal = error instanceof Problem && [403, 404].includes(error.status);
  const again = retry && !isFinal && button(t("common.retry"), retry);
  return empty(isFinal ? "lock" : "alert", title, withCode(detail), again);
}

/**
 * Does something that a person asked for. `controls` ignores them meanwhile, and `errors` shows a failure.
 * @param {HTMLElement} controls
 * @param {HTMLElement} errors
 * @param {() => Promise<unknown>} work
 * @param {(error: unknown) => Child} [describe]
 */
export async function attempt(controls, errors, work, describe = failure) {
  if (controls.ariaBusy === "true") return;
  controls.ariaBusy = "true";
  fill(errors);
  try {
    await work();
  } catch (error) {
    if (!(error instanceof DOMException && error.name === "AbortError")) fill(errors, describe(error));
  } finally {
    controls.ariaBusy = "false";
  }
}

const announcer = h("div", { class: "unseen", "aria-live": "polite" });
const toasts = h("div", { class: "toasts", role: "status" });
document.body.append(announcer, toasts);

/** Tells screen readers only. @param {string} text */
export function announce(text) {
  announcer.textContent = text;
}

/** Confirms that something was done. @param {string} text */
export function toast(text) {
  const element = h("div", "toast", icon("check"), text);
  fill(toasts, element);
  setTimeout(() => element.remove(), TOAST_MS);
}
