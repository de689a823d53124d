// Where the public chat page is, and the tag that embeds it.

import { get, ROOT } from "../../core/api.js";
import { on } from "../../core/bus.js";
import { h, show } from "../../core/dom.js";
import { refresher } from "../../core/pace.js";
import { networkPath, session } from "../../core/session.js";
import { copyable } from "../../ui/copy.js";
import { linkButton } from "../../ui/parts.js";
import { failure, loading, withCode } from "../../ui/states.js";
import { t } from "./words.js";

/** @param {Api.Brand} brand */
function addresses({ name, host }) {
  const root = host ? `https://${host}/` : ROOT.href;
  const chat = `${root}chat/${encodeURIComponent(session.network)}`;
  const page = host ? root : chat;
  const link = Object.assign(linkButton(t("brand.open"), page, "chat"), { target: "_blank", rel: "noopener" });
  return [
    h("div", "row wrap between", h("p", "muted", t("brand.lead", { name })), link),
    h("h4", "", t("brand.tag")),
    copyable(`<script src="${chat}/embed.js" async></script>`),
    h("p", "hint", withCode(t("brand.tagHint"))),
  ];
}

/** @type {Module["panel"]} */
export function brandPanel(_, signal) {
  const element = h("div", "stack", loading(1));
  async function load() {
    /** @type {Api.Brand} */
    const brand = await get(networkPath("brand"), {}, signal);
    show(element, brand, () => addresses(brand));
  }
  const refresh = refresher(load, (error) => show(element, String(error), () => failure(error, refresh)), signal);
  on(["resync", "places"], refresh, signal);
  return { element };
}
