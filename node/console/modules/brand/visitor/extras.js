// What other modules add to the page. Each has a button where its module is on, or where the visitor has records in it.

import { h, show } from "../../../core/dom.js";
import { openDialog } from "../../../ui/dialog.js";
import { icon } from "../../../ui/icons.js";
import { iconButton } from "../../../ui/parts.js";
import { bookings } from "../../calendar/visitor.js";
import { news } from "../../campaigns/visitor.js";
import { t } from "./words.js";

/** @type {Extra[]} */
export const EXTRAS = [bookings, news];

/** @param {Extra} extra @param {Omit<Visit, "report">} visit @param {AbortSignal} signal */
export function extraButton(extra, visit, signal) {
  let state = { count: 0, hasRecords: false };
  const title = extra.title();
  const element = iconButton(extra.icon, title, () => {
    openDialog({ title, kind: "drawer", signal }, part.element);
    part.opened();
  });
  function update(now = state) {
    state = now;
    const { count, hasRecords } = state;
    element.hidden = !hasRecords && !visit.here().modules.includes(extra.name);
    element.ariaLabel = count ? t("visit.counted", { title, count }) : title;
    show(element, count, () => [icon(extra.icon), count > 0 && h("span", "count", count)]);
  }
  const part = extra.make({ ...visit, report: update }, signal);
  update();
  return { element, update };
}
