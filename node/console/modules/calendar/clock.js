// Times on a room's clock, whatever the browser's own. A day is `YYYY-MM-DD`.

import { locale } from "../../core/i18n.js";

const DAY_MS = 86_400_000;

/** `YYYY-MM-DDTHH:MM`, as a field and the API take it. Swedish writes it nearly so. @param {string | number} time @param {string} timeZone */
export const localTime = (time, timeZone) =>
  new Date(time).toLocaleString("sv", { timeZone }).replace(" ", "T").slice(0, 16);

/** @param {string | number} time @param {string} timeZone */
export const dayOf = (time, timeZone) => localTime(time, timeZone).slice(0, 10);

/** @param {string} day @param {number} count */
export const addDays = (day, count) => new Date(Date.parse(day) + count * DAY_MS).toISOString().slice(0, 10);

/** The year is named unless it is this one. @param {string} day */
export function dayName(day) {
  const year = day.startsWith(String(new Date().getFullYear())) ? undefined : "numeric";
  return new Date(day).toLocaleDateString(locale(), {
    timeZone: "UTC",
    weekday: "long",
    day: "numeric",
    month: "long",
    year,
  });
}

/** @param {string} timeZone */
export const hours = (timeZone) => new Intl.DateTimeFormat(locale(), { timeZone, timeStyle: "short" });

/** One that ends on another day names both days. @param {Api.Slot} slot @param {string} timeZone */
export const span = ({ start, end }, timeZone) => hours(timeZone).formatRange(new Date(start), new Date(end));

/** @param {Api.Booking} booking */
export const whenOf = (booking) =>
  `${dayName(dayOf(booking.start, booking.timezone))} · ${span(booking, booking.timezone)}`;
