// Text to be pasted elsewhere, with a button that copies it.

import { h } from "../core/dom.js";
import { t } from "../core/i18n.js";
import { button, code } from "./parts.js";
import { toast } from "./states.js";

/** @param {string} text */
export function copyable(text) {
  const shown = code(text);
  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
    } catch {
      // Pages on plain HTTP have no clipboard. If the older way fails too, the text is left selected.
      getSelection()?.selectAllChildren(shown);
      if (!document.execCommand("copy")) return;
    }
    toast(t("common.copied"));
  }
  return h("div", "copyable", shown, button(t("common.copy"), copy, "", "copy"));
}
