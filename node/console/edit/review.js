// The last step of editing: what the node says would change, or that someone else has changed the network meanwhile.

import { download, h } from "../core/dom.js";
import { t } from "../core/i18n.js";
import { session } from "../core/session.js";
import { unturned } from "../core/unseen.js";
import { ago, badge, button, field } from "../ui/parts.js";
import { notice, withCode } from "../ui/states.js";
import { indented } from "./file.js";

const LISTED_MAX = 50;
const TONES = { add: "done", change: "running", rename: "running", remove: "failed" };

/** @template T @param {T[]} items @param {(item: T) => Child} render */
function some(items, render) {
  const more = items.length - LISTED_MAX;
  return [items.slice(0, LISTED_MAX).map(render), more > 0 && h("li", "muted", t("common.more", { count: more }))];
}

/** @param {Api.Change} change */
function changeRow({ action, path, details }) {
  const lines = details.map((line) => h("small", { lang: "en" }, unturned(line)));
  return h("li", "", h("div", "row", badge(t(`change.${action}`), TONES[action]), h("code", "", path)), lines);
}

/** @param {import("./draft.js").Draft} draft @param {NonNullable<import("./draft.js").Draft["review"]>} review */
export function reviewStep(draft, { file, outcome: { changes, warnings }, notes }) {
  const message = h("input", { type: "text", value: draft.message, maxlength: 200 });
  message.addEventListener("input", () => {
    draft.message = message.value;
  });
  const save = () => download(`${session.network}.json`, new Blob([indented(file)], { type: "application/json" }));
  const warningRow = (/** @type {string} */ text) => h("li", "", withCode(unturned(text)));
  return [
    h("h3", "", t("edit.changes", { count: changes.length })),
    changes.length ? h("ul", "changes", some(changes, changeRow)) : h("p", "muted", t("edit.noChanges")),
    notes.length > 0 && notice("waiting", h("ul", "warnings", some(notes, warningRow))),
    warnings.length > 0 && notice("waiting", h("ul", { class: "warnings", lang: "en" }, some(warnings, warningRow))),
    changes.length > 0 && [
      notice("info", h("p", "", withCode(t("edit.undone"))), button(t("edit.download"), save, "small", "download")),
      field(t("edit.message"), message),
    ],
  ];
}

/** @param {{latest?: Api.Version}} conflict */
export function conflictStep({ latest }) {
  const who = latest && [t("edit.version", { version: latest.version }), latest.key_name].filter(Boolean).join(" · ");
  return [
    notice("waiting", h("strong", { role: "alert" }, t("edit.conflict")), h("p", "", t("edit.conflictText"))),
    latest &&
      h(
        "div",
        "surface inset",
        h("div", "row between", h("strong", "", who), h("small", "", ago(latest.applied_at))),
        h("p", "muted", latest.message || latest.summary),
      ),
  ];
}
