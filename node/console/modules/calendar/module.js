import { addStyles } from "../../core/dom.js";
import { calendarPanel } from "./panel.js";
import { t } from "./words.js";

addStyles(new URL("styles.css", import.meta.url));

/** @type {Module} */
export const calendar = {
  name: "calendar",
  title: () => t("calendar.title"),
  events: ["booking.*"],
  panel: calendarPanel,
};
