// How entities and live agents' deeds are put in a line, on the map and on a room's page.

import { h } from "../core/dom.js";
import { t } from "../core/i18n.js";

export const DEED_ICONS = /** @type {const} */ ({ said: "chat", emitted: "signal", opened: "board" });

/** The mark that the map gives this kind. @param {Api.Entity} info */
export const mark = ({ kind }) =>
  h("i", { class: "mark", "data-kind": kind, role: "img", "aria-label": t(`live.kind.${kind}`) });

/** How long it has been in its room, or that it is an agent. @param {Api.Entity} info */
export function stay({ kind, room, dwell_s }) {
  if (kind === "agent") return t("live.kind.agent");
  if (!room) return "";
  return dwell_s < 120 ? t("live.seconds", { count: dwell_s }) : t("live.minutes", { count: Math.floor(dwell_s / 60) });
}

/** A signal's or an attribute's value. @param {unknown} value */
export const valueText = (value) => (typeof value === "string" ? value : JSON.stringify(value));
