// Routing's reasons come from the node as English sentences. This gives the known ones in the reader's language.

import { h } from "../core/dom.js";
import { language, t } from "../core/i18n.js";

/** @type {[RegExp, import("../core/i18n.js").Key][]} */
const RULES = [
  [/^The text matches this room's topic "(?<topic>.*)" by [^;]*$/, "reason.topic"],
  [/^This is the only room that covers the point[^;]*$/, "reason.only"],
  [/^This is the smallest of the (?<rooms>\d+) rooms[^;]*$/, "reason.smallest"],
  [/^Of the (?<rooms>\d+) rooms that cover the point, none matches[^;]*$/, "reason.general"],
  [/^No room covers the point[^;]*$/, "reason.uncovered"],
  [/^No topic of the [^;]*lobby[^;]*$/, "reason.lobby"],
  [/^No community covers the point, so it goes to the nearest, (?<distance>[^;]*) away\.$/, "reason.nearest"],
  [/^This is the only room (that the key|besides)[^;]*$/, "reason.alone"],
  [/^No place picks a room[^;]*$/, "reason.default"],
  [/^The request names this room\.$/, "reason.named"],
  [/^The conversation is in this room\.$/, "reason.stays"],
  [/^The conversation is with this room's staff\.$/, "reason.staff"],
  [/^The conversation has been transferred to this room\.$/, "reason.transferred"],
  [/^An earlier request with this idempotency key/, "reason.repeated"],
];

/** @param {string} reason */
export function reasonText(reason) {
  for (const [pattern, key] of language() === "en" ? [] : RULES) {
    const match = pattern.exec(reason);
    if (match) return h("span", "", t(key, match.groups));
  }
  return h("span", { lang: "en" }, reason);
}
