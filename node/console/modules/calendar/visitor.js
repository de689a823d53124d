// A visitor's upcoming bookings, on the public chat page.

import { get, list } from "../../core/api.js";
import { on } from "../../core/bus.js";
import { addStyles, h, show } from "../../core/dom.js";
import { refresher } from "../../core/pace.js";
import { icon } from "../../ui/icons.js";
import { loading } from "../../ui/states.js";
import { dayName, dayOf, span } from "./clock.js";
import { resourceName } from "./resources.js";
import { t } from "./words.js";

addStyles(new URL("styles.css", import.meta.url));

const LISTED_MAX = 100;

/** @type {Extra} */
export const bookings = {
  name: "calendar",
  icon: "calendar",
  title: () => t("calendar.yours"),
  events: ["booking.*"],
  make({ network, nameOf, report, trouble }, signal) {
    const element = h("div", "stack", loading(2));
    /** @type {Map<string, Api.Calendar>} */
    const calendars = new Map();
    /** @param {Api.Booking} it */
    async function row(it) {
      if (!calendars.has(it.room)) calendars.set(it.room, await get("v1/calendar", { room: it.room }, signal));
      const what = `${resourceName(calendars.get(it.room), it.resource)} · ${await nameOf(it.room)}`;
      const details = [
        h("strong", "", dayName(dayOf(it.start, it.timezone)), h("br"), span(it, it.timezone)),
        h("p", "", what),
        h("small", "", [it.name, it.note].filter(Boolean).join(" · ")),
      ];
      return h("li", "surface inset appointment", h("span", "emblem", icon("calendar")), h("div", "", details));
    }
    async function load() {
      /** @type {Api.Page<Api.Booking>} */
      const { items } = await list("v1/bookings", { room: network }, LISTED_MAX, signal);
      /** @type {Child[]} */
      const rows = [];
      for (const it of items) rows.push(await row(it));
      show(element, items, () =>
        items.length
          ? [h("ul", "stack", rows), h("p", "hint", t("calendar.yoursHint"))]
          : h("p", "vacant", t("calendar.yoursNone")),
      );
      report({ count: items.length, hasRecords: items.length > 0 });
    }
    const refresh = refresher(load, (error) => show(element, String(error), () => trouble(error, refresh)), signal);
    on("module", (it) => it.type.startsWith("booking.") && refresh(), signal);
    on("resync", refresh, signal);
    return { element, opened: refresh };
  },
};
