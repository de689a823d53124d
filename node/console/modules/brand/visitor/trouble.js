// Errors in words for the public, who have no use for the node's own account of them.

import { Problem } from "../../../core/api.js";
import { h } from "../../../core/dom.js";
import { BadInput } from "../../../core/files.js";
import { term } from "../../../core/i18n.js";
import { button } from "../../../ui/parts.js";
import { notice } from "../../../ui/states.js";
import { t } from "./words.js";

/** @type {Visit["trouble"]} */
export function trouble(error, retry) {
  const cause = error instanceof Problem ? error.code : error instanceof BadInput ? error.message : "";
  if (!cause) reportError(error);
  const words = term("visit.trouble", cause, {}, t("visit.trouble.other"));
  const tone = error instanceof Problem && error.status !== 429 ? "failed" : "waiting";
  const element = notice(tone, h("p", "", words), retry && button(t("common.retry"), retry, "small"));
  return Object.assign(element, { role: "alert" });
}
