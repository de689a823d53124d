import { brandPanel } from "./panel.js";
import { t } from "./words.js";

/** @type {Module} */
export const brand = { name: "brand", title: () => t("brand.title"), events: [], panel: brandPanel };
