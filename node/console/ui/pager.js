// Previous and next for a list with cursors. Only one page is ever in the document, however long the list is.

import { h } from "../core/dom.js";
import { t } from "../core/i18n.js";
import { repeatable } from "./once.js";
import { iconButton } from "./parts.js";

/** @template Cursor @param {() => void} turned */
export function pager(turned) {
  /** The cursor of each page after the first, up to the one that is shown. @type {Cursor[]} */
  const trail = [];
  /** @type {Cursor | null} */
  let next = null;
  /** @param {() => unknown} change */
  function turn(change) {
    change();
    next = null;
    element.parentElement?.scrollTo(0, 0);
    turned();
  }
  const back = iconButton("left", t("pager.previous"), () => trail.length && turn(() => trail.pop()));
  const on = iconButton("right", t("pager.next"), () => next && turn(() => next && trail.push(next)));
  const label = h("small", { role: "status" });
  const element = h("div", { class: "pager", hidden: true }, repeatable(back), label, repeatable(on));
  return {
    element,
    get cursor() {
      return trail.at(-1);
    },
    reset: () => turn(() => trail.splice(0)),
    /** Takes the outcome of loading the page. An empty last page gives way to the one before. @param {Cursor | null} after @param {number} count */
    settle(after, count) {
      if (!count && !after && trail.length) return turn(() => trail.pop());
      next = after;
      element.hidden = !next && !trail.length;
      [back.ariaDisabled, on.ariaDisabled] = [String(!trail.length), String(!next)];
      const words = t("pager.page", { page: trail.length + 1 });
      if (label.textContent !== words) label.textContent = words;
    },
  };
}
