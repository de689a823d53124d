// The dialogs that make, move and cancel a booking.

import { call, post } from "../../core/api.js";
import { h } from "../../core/dom.js";
import { ask } from "../../ui/dialog.js";
import { field } from "../../ui/parts.js";
import { toast } from "../../ui/states.js";
import { localTime, whenOf } from "./clock.js";
import { resourceChoice } from "./resources.js";
import { t } from "./words.js";

/** @typedef {{room: string, calendar: Api.Calendar, changed: () => void, signal: AbortSignal}} Desk */

/** A time that is left as it came is sent as it came, since a clock that goes back shows some twice. @param {string} zone @param {string} [time] */
function startField(zone, time) {
  const value = time && localTime(time, zone);
  const input = h("input", { type: "datetime-local", required: true, value });
  const element = field(t("calendar.start"), input, t("calendar.zone", { zone }));
  return { element, read: () => (input.value === value ? time : input.value) };
}

/** @param {Api.Booking} it */
const summary = (it) => h("p", "", h("strong", "", it.name ?? t("calendar.unnamed")), h("br"), whenOf(it));

/** @param {Desk} desk @param {Api.Slot} [slot] */
export function book({ room, calendar, changed, signal }, slot) {
  const [resource, start] = [
    resourceChoice(calendar, slot?.resource ?? ""),
    startField(calendar.timezone, slot?.start),
  ];
  const [end, name, note] = ["datetime-local", "text", "text"].map((type) => h("input", { type }));
  const body = [
    h(
      "div",
      { class: "fields", css: { "--least": "140px" } },
      field(t("calendar.name"), name),
      field(t("calendar.resource"), resource),
    ),
    start.element,
    field(t("calendar.end"), end),
    field(t("calendar.note"), note),
  ];
  ask({ title: t("calendar.new"), action: t("calendar.book"), signal }, body, async () => {
    const time = { start: start.read(), end: end.value || undefined };
    await post("v1/bookings", { room, resource: resource.value, ...time, name: name.value, note: note.value });
    toast(t("calendar.booked"));
    changed();
  });
}

/** @param {Desk} desk @param {Api.Booking} booking */
export function move({ calendar, changed, signal }, booking) {
  const [resource, start] = [resourceChoice(calendar, booking.resource), startField(calendar.timezone, booking.start)];
  const body = [summary(booking), start.element, field(t("calendar.resource"), resource)];
  ask({ title: t("calendar.moveTitle"), action: t("calendar.move"), signal }, body, async () => {
    await call("PATCH", `v1/bookings/${booking.id}`, { body: { resource: resource.value, start: start.read() } });
    toast(t("calendar.moved"));
    changed();
  });
}

/** @param {Desk} desk @param {Api.Booking} booking */
export function cancel({ changed, signal }, booking) {
  const options = { title: t("calendar.cancelTitle"), action: t("calendar.cancelAction"), danger: true, signal };
  ask(options, summary(booking), async () => {
    await call("DELETE", `v1/bookings/${booking.id}`);
    toast(t("calendar.cancelled"));
    changed();
  });
}
