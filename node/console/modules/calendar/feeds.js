// A room's iCalendar addresses.

import { call, list, post, ROOT } from "../../core/api.js";
import { fill, h } from "../../core/dom.js";
import { dateTime } from "../../core/format.js";
import { copyable } from "../../ui/copy.js";
import { ask } from "../../ui/dialog.js";
import { listing } from "../../ui/listing.js";
import { button, folded, iconButton } from "../../ui/parts.js";
import { attempt } from "../../ui/states.js";
import { resourceChoice, resourceName } from "./resources.js";
import { t } from "./words.js";

const PAGE = 10;

/** @param {import("./forms.js").Desk} desk */
export function feedsSection({ room, calendar, signal }) {
  const [secret, errors] = [h("div", "stack"), h("div")];
  /** The one whose secret is on the screen. */
  let latest = "";
  /** @param {Api.CalendarFeed} feed */
  function remove({ id }) {
    const options = { title: t("calendar.feedRemoveTitle"), action: t("calendar.feedRemove"), danger: true, signal };
    ask(options, h("p", "", t("calendar.feedRemoveText")), async () => {
      await call("DELETE", `v1/calendar-feeds/${id}`);
      if (id === latest) fill(secret);
      feeds.refresh();
    });
  }
  /** @param {Api.CalendarFeed} it */
  const row = (it) => ({
    element: h(
      "li",
      "row",
      h("span", "cut grow", it.resource ? resourceName(calendar, it.resource) : t("calendar.everything")),
      h("small", "", dateTime(it.created_at)),
      iconButton("trash", t("calendar.feedRemove"), () => remove(it)),
    ),
  });
  /** @type {(cursor?: string) => Promise<Api.Page<Api.CalendarFeed>>} */
  const read = (cursor) => list("v1/calendar-feeds", { room, cursor }, PAGE, signal);
  const feeds = listing({ kind: "addresses", read, row, vacant: () => t("calendar.feedsNone") }, signal);

  const resource = resourceChoice(calendar, "", [["", t("calendar.everything")]]);
  resource.ariaLabel = t("calendar.resource");
  async function make() {
    /** @type {Api.CalendarFeed} */
    const { id, path } = await post("v1/calendar-feeds", { room, resource: resource.value || undefined });
    latest = id;
    fill(secret, copyable(new URL(`.${path}`, ROOT).href), h("p", "hint", t("calendar.feedOnce")));
    feeds.refresh();
  }
  const controls = h("div", "row wrap", resource);
  controls.append(button(t("calendar.feedMake"), () => attempt(controls, errors, make)));
  return folded(t("calendar.feeds"), h("div", "stack", feeds.element, controls, errors, secret));
}
