// A room's bookings by day, and beside them one day's free slots.

import { get, list } from "../../core/api.js";
import { on } from "../../core/bus.js";
import { fill, h, show } from "../../core/dom.js";
import { refresher, succession } from "../../core/pace.js";
import { parentOf } from "../../core/places.js";
import { isWithin } from "../../core/session.js";
import { listing } from "../../ui/listing.js";
import { repeatable } from "../../ui/once.js";
import { badge, button, iconButton } from "../../ui/parts.js";
import { failure, loading } from "../../ui/states.js";
import { addDays, dayName, dayOf, hours, span } from "./clock.js";
import { feedsSection } from "./feeds.js";
import { book, cancel, move } from "./forms.js";
import { resourceName } from "./resources.js";
import { t } from "./words.js";

/** @typedef {import("./forms.js").Desk} Desk */
/** @typedef {Api.Booking & {heads: boolean}} Row one that `heads` is the first of its day */

const [PAGE, SLOTS_MAX] = [12, 2000];

/** @param {Desk} desk @param {Row} it */
function bookingCells(desk, it) {
  const details = [resourceName(desk.calendar, it.resource), it.note].filter(Boolean).join(" · ");
  const name = h("strong", it.name || it.user ? "" : "muted", it.name ?? it.user ?? t("calendar.unnamed"));
  return [
    it.heads && h("h5", "", dayName(dayOf(it.start, it.timezone))),
    h(
      "div",
      "booking",
      h("time", { datetime: it.start }, span(it, it.timezone)),
      h(
        "div",
        "grow",
        h("div", "row wrap", name, it.agent && badge(t("calendar.byAgent"), "accent")),
        h("small", "", details),
      ),
      h(
        "div",
        "row",
        iconButton("pen", t("calendar.move"), () => move(desk, it)),
        iconButton("trash", t("calendar.cancel"), () => cancel(desk, it)),
      ),
    ),
  ];
}

/** @param {Desk} desk @param {() => string} day */
function agenda(desk, day) {
  /** @param {string} [cursor] @returns {Promise<Api.Page<Row>>} */
  async function read(cursor) {
    /** @type {Api.Page<Api.Booking>} */
    const { items, next } = await list("v1/bookings", { room: desk.room, from: day(), cursor }, PAGE, desk.signal);
    const days = items.map((it) => dayOf(it.start, it.timezone));
    return { items: items.map((it, at) => ({ ...it, heads: days[at] !== days[at - 1] })), next };
  }
  /** @returns {Part<Row>} */
  function row() {
    const element = h("li");
    return { element, update: (it) => show(element, it, () => bookingCells(desk, it)) };
  }
  return listing({ kind: "agenda", read, row, vacant: () => t("calendar.none") }, desk.signal);
}

/** @param {Desk} desk @param {Api.Slot[]} slots */
function slotGroups(desk, slots) {
  if (!slots.length) return h("p", "vacant", t("calendar.full"));
  const clock = hours(desk.calendar.timezone);
  return desk.calendar.resources.map(({ id, name, slot_minutes: count }) => {
    const buttons = slots
      .filter((it) => it.resource === id)
      .map((slot) => {
        const time = clock.format(new Date(slot.start));
        const ariaLabel = t("calendar.bookAt", { resource: name, time });
        return Object.assign(
          button(time, () => book(desk, slot), "small"),
          { ariaLabel },
        );
      });
    const head = h("h5", "", name, " ", h("small", "", t("calendar.minutes", { count })));
    return buttons.length > 0 && h("div", "", head, h("div", "slots", buttons));
  });
}

/** @param {Desk} desk @param {() => string} day */
function freeSlots(desk, day) {
  const [{ room, signal }, element] = [desk, h("div", "stack", loading(2))];
  async function load() {
    const from = day();
    /** @type {Api.Page<Api.Slot>} */
    const { items } = await list("v1/slots", { room, from, to: addDays(from, 1) }, SLOTS_MAX, signal);
    const title = t("calendar.free", { day: dayName(from) });
    show(element, [from, items], () => [h("h4", "", title), slotGroups(desk, items)]);
  }
  const refresh = refresher(load, (error) => show(element, String(error), () => failure(error, refresh)), signal);
  return { element, refresh };
}

/** @param {string} room @param {Api.Calendar} calendar @param {AbortSignal} signal */
function diary(room, calendar, signal) {
  const today = () => dayOf(Date.now(), calendar.timezone);
  let day = today();
  const changed = () => {
    bookings.refresh();
    slots.refresh();
  };
  const desk = { room, calendar, changed, signal };
  const [bookings, slots] = [agenda(desk, () => day), freeSlots(desk, () => day)];
  /** @param {string} to */
  function turnTo(to) {
    day = to;
    if (date.value !== to) date.value = to;
    bookings.reset();
    slots.refresh();
  }
  const limits = { required: true, min: "2000-01-01", max: "2999-12-31" };
  const date = h("input", { type: "date", value: day, ...limits, "aria-label": t("calendar.day") });
  date.addEventListener("change", () => date.validity.valid && turnTo(date.value));
  on(
    "module",
    (it) => it.type.startsWith("booking.") && isWithin(it.room, calendar.shared ? parentOf(room) : room) && changed(),
    signal,
  );
  on(["resync", "places"], changed, signal);
  const days = h(
    "div",
    "row days",
    repeatable(iconButton("left", t("calendar.previous"), () => turnTo(addDays(day, -1)))),
    date,
    repeatable(iconButton("right", t("calendar.next"), () => turnTo(addDays(day, 1)))),
    button(t("calendar.today"), () => turnTo(today()), "quiet"),
  );
  return [
    h(
      "div",
      "row wrap between",
      days,
      button(t("calendar.new"), () => book(desk), "", "plus"),
    ),
    h("div", "halves", h("div", "stack", h("h4", "", t("calendar.bookings")), bookings.element), slots.element),
    h("p", "hint", t("calendar.zone", { zone: calendar.timezone })),
    feedsSection(desk),
  ];
}

/** @type {Module["panel"]} */
export function calendarPanel({ path }, signal) {
  const [body, status, next] = [h("div", "stack"), h("div", "", loading(2)), succession(signal)];
  async function load() {
    /** @type {Api.Calendar} */
    const calendar = await get("v1/calendar", { room: path }, signal);
    show(body, calendar, () => diary(path, calendar, next()));
    fill(status);
  }
  const refresh = refresher(load, (error) => fill(status, failure(error, refresh)), signal);
  on(["resync", "places"], refresh, signal);
  return { element: h("div", "stack calendar", status, body) };
}
