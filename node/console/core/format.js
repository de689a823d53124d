// Numbers, sizes and times, as the reader's language writes them.

import { locale, t } from "./i18n.js";

/** @param {number} value */
export const number = (value) => value.toLocaleString(locale());

/** @param {number} value */
export const compact = (value) => value.toLocaleString(locale(), { notation: "compact", maximumFractionDigits: 1 });

/** @param {Api.Usage} usage */
export const tokensOf = (usage) => usage.input_tokens + usage.output_tokens;

/** @param {number} count */
export function bytes(count) {
  if (count < 1024) return `${count} B`;
  const [size, unit] = count < 2 ** 20 ? [count / 1024, "KiB"] : [count / 2 ** 20, "MiB"];
  return `${size.toLocaleString(locale(), { maximumFractionDigits: 1 })} ${unit}`;
}

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${ms.toFixed(ms < 10 ? 1 : 0)} ms`;
  if (ms < 120_000) return `${(ms / 1000).toFixed(1)} s`;
  return ms < 7_200_000 ? `${Math.round(ms / 60_000)} min` : `${(ms / 3_600_000).toFixed(1)} h`;
}

/** @param {string} time */
export const dateTime = (time) => new Date(time).toLocaleString(locale(), { dateStyle: "medium", timeStyle: "short" });

/** @param {string} time */
export const clock = (time) => new Date(time).toLocaleTimeString(locale());

/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
];

/** "5 min ago", or "in 2 days". @param {string} time */
export function relative(time) {
  const ms = Date.parse(time) - Date.now();
  const unit = UNITS.find(([, size]) => Math.abs(ms) >= size);
  if (!unit) return t(ms > 5000 ? "time.soon" : "time.now");
  return new Intl.RelativeTimeFormat(locale(), { style: "short" }).format(Math.trunc(ms / unit[1]), unit[0]);
}

/** @param {Api.Position} position */
export function coordinates([lon, lat]) {
  return `${Math.abs(lat).toFixed(4)}°${lat < 0 ? "S" : "N"} ${Math.abs(lon).toFixed(4)}°${lon < 0 ? "W" : "E"}`;
}

/** @param {string} text @param {number} length */
export function clip(text, length) {
  return text.length > length ? `${text.slice(0, length).replace(/[\ud800-\udbff]$/, "")}…` : text;
}

/** Enough of an id to tell it from its neighbours. @param {string} id */
export const shortId = (id) => id.slice(-6);
