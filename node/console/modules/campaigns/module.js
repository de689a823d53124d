import { addStyles } from "../../core/dom.js";
import { campaignsPanel } from "./panel.js";
import { t } from "./words.js";

addStyles(new URL("styles.css", import.meta.url));

/** @type {Module} */
export const campaigns = {
  name: "campaigns",
  title: () => t("campaigns.title"),
  // `campaign.message` is left out: there is one for each subscriber.
  events: ["campaign.changed"],
  panel: campaignsPanel,
};
