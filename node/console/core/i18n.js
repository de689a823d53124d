// Finds the words for a key, in English or Chinese. `{name}` takes a value, and `one|many` is chosen by `count`.

import { en } from "../strings/en.js";
import { zh } from "../strings/zh.js";
import { emit } from "./bus.js";
import { device } from "./store.js";

/** @typedef {keyof typeof en} Key */
/** @typedef {Record<string, string | number | null | undefined>} Values */

/** The console's own words, and those that modules have added. @type {Record<"en" | "zh", Record<string, string>>} */
export const tables = { en: { ...en }, zh: { ...zh } };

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
  const [one, many = one] = tables[language()][key].split("|");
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
  return Object.hasOwn(tables.en, key) ? t(/** @type {Key} */ (key), values) : fallback;
}

/**
 * Adds a module's words, and gives a `t` that knows their keys too.
 * @template {string} Own
 * @param {Record<Own, string>} english
 * @param {Record<NoInfer<Own>, string>} chinese
 */
export function addWords(english, chinese) {
  Object.assign(tables.en, english);
  Object.assign(tables.zh, chinese);
  return /** @type {(key: Own | Key, values?: Values) => string} */ (t);
}
