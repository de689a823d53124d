// Whom a campaign is for, in words.

import { h } from "../../core/dom.js";
import { nameOf } from "../../core/places.js";
import { notice } from "../../ui/states.js";
import { t } from "./words.js";

/** @param {string} place @param {string} room the one whose page is open */
export const audienceName = (place, room) =>
  place === room ? t("campaigns.thisRoom") : t("campaigns.allOf", { place: nameOf(place) });

/** @param {Api.Reach} reach */
export function reachNotice(reach) {
  const apart = /** @type {const} */ (["quiet", "capped", "opted_out"]).filter((it) => reach[it]);
  return notice(
    "info",
    h("strong", "", t("campaigns.reach", { count: reach.recipients })),
    apart.map((it) => h("p", "", t(`campaigns.reach.${it}`, { count: reach[it] }))),
  );
}
