// Finds the words for a key, in English or Chinese. `{name}` takes a value, and `one|many` is chosen by `count`.

import { en } from "../strings/en.js";
import { zh } from "../strings/zh.js";
import { emit } from "./bus.js";
import { device } from "./store.js";

/** @typedef {keyof typeof en} Key */
/** @typedef {Record<string, string | number | null | undefined>} Values */

let chosen = device.get("language") ?? navigator.language;

export const language = () => (chosen.startsWith("zh") ? "zh" : "en");

/** For numbers and dates. A browser's own variety of English is kept. */
export const locale = () => (language() === "zh" ? "zh-Hans" : /^en-[A-Z]{2}$/.exec(navigator.language)?.[0]) ?? "en";

/** @param {string} code */
export function setLanguage(code) {
  chosen = code;
  device.set("language", code);
  emit("rebuild");
}

/** @param {Key} key @param {Values} [values] */
export function t(key, values = {}) {
  const [one, many = one] = (language() === "zh" ? zh : en)[key].split("|");
  return (values.count === 1 ? one : many).replace(/\{(\w+)\}/g, (_, name) => {
    const value = values[name];
    return typeof value === "number" ? value.toLocaleString(locale()) : (value ?? "");
  });
}

/**
 * The words for a term of the API. One that a later release adds is shown as it came.
 * @param {string} family
 * @param {string} name
 * @param {Values} [values]
 */
export function term(family, name, values, fallback = name) {
  const key = `${family}.${name}`;
  return Object.hasOwn(en, key) ? t(/** @type {Key} */ (key), values) : fallback;
}
