// The rooms: a list to search, and beside it the page of the one that is chosen.

import { emit, on } from "../core/bus.js";
import { fill, h, keyed, show } from "../core/dom.js";
import { t } from "../core/i18n.js";
import { activity } from "../core/live.js";
import { succession } from "../core/pace.js";
import { findPlaces, isPopUp, nameOf, parentOf, places } from "../core/places.js";
import { href } from "../core/router.js";
import { icon } from "../ui/icons.js";
import { pager } from "../ui/pager.js";
import { badge } from "../ui/parts.js";
import { empty, failure, loading } from "../ui/states.js";
import { roomPage } from "./room.js";

/** @typedef {{path: string, heads: boolean, waiting: number}} Row one that `heads` is the first of its community */

const PAGE = 60;

/** @param {AbortSignal} signal @returns {Mounted} */
export function roomsView(signal) {
  const [rows, status, detail] = [h("ul", "rows compact"), h("div"), h("div", "detail")];
  const search = h("input", { type: "search", placeholder: t("rooms.search"), "aria-label": t("rooms.search") });
  let chosen = "";

  /** @param {Row} first @returns {Part<Row>} */
  function row({ path }) {
    const [heading, link] = [h("h2", "cut"), h("a", { href: href("rooms", path) })];
    /** @param {Row} it */
    const update = ({ heads, waiting }) => {
      heading.textContent = heads ? nameOf(parentOf(path)) : "";
      link.ariaCurrent = path === chosen ? "true" : null;
      show(link, [nameOf(path), isPopUp(path), waiting], () => [
        h("span", "cut grow", nameOf(path)),
        isPopUp(path) && badge(t("place.popUp"), "accent"),
        waiting > 0 && h("span", "count", waiting),
      ]);
    };
    return { element: h("li", "", heading, link), update };
  }
  const sync = keyed(rows, (/** @type {Row} */ it) => it.path, row, signal);
  /** @type {ReturnType<typeof pager<number>>} */
  const pages = pager(render);

  function render() {
    const [{ version, error }, found, from] = [places(), findPlaces(search.value, "room"), pages.cursor ?? 0];
    const waits = new Map(activity?.rooms.map((it) => [it.path, it.waiting + it.with_staff]));
    const page = found.slice(from, from + PAGE).map((it) => it.path);
    sync(
      page.map((path, at) => ({
        path,
        heads: parentOf(path) !== parentOf(page[at - 1] ?? ""),
        waiting: waits.get(path) ?? 0,
      })),
    );
    pages.settle(from + PAGE < found.length ? from + PAGE : null, page.length);
    if (version) fill(status, !found.length && h("p", "vacant", t("place.noMatch")));
    else fill(status, error ? failure(error, () => emit("resync")) : loading(4));
  }
  search.addEventListener("input", pages.reset);
  on(["places", "activity"], render, signal);

  const head = h("header", "", h("h1", "", t("nav.rooms")), h("div", "picker", icon("search"), search));
  const element = h(
    "div",
    "split",
    h("div", "master", head, h("div", { class: "scroller", tabindex: -1 }, rows, status, pages.element)),
    detail,
  );
  const nextRoom = succession(signal);
  return {
    element,
    go({ rest }) {
      chosen = rest;
      const life = nextRoom();
      element.classList.toggle("opened", !!rest);
      detail.replaceChildren(rest ? roomPage(rest, life) : empty("rooms", t("rooms.pick"), t("rooms.pickText")));
      render();
    },
  };
}
