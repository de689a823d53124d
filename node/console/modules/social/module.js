import { addStyles } from "../../core/dom.js";
import { socialPanel } from "./panel.js";
import { t } from "./words.js";

addStyles(new URL("styles.css", import.meta.url));

/** @type {Module} */
export const social = { name: "social", title: () => t("social.title"), events: ["post.*"], panel: socialPanel };
