// The feed of a room and that of its community, each with its queue for review.

import { hasCode, list } from "../../core/api.js";
import { on } from "../../core/bus.js";
import { fill, h, show } from "../../core/dom.js";
import { succession } from "../../core/pace.js";
import { nameOf, parentOf } from "../../core/places.js";
import { isWithin } from "../../core/session.js";
import { listing } from "../../ui/listing.js";
import { badge, segmented } from "../../ui/parts.js";
import { postPart } from "./post.js";
import { t } from "./words.js";
import { writer } from "./writer.js";

const [PAGE, COUNTED_MAX] = [10, 100];

/**
 * @param {string} room the path of a room or a community
 * @param {string} shelf `all` or `review`
 * @param {(count: number, isMore: boolean) => void} counted told how many are to be reviewed
 * @param {AbortSignal} signal
 */
function feedView(room, shelf, counted, signal) {
  const news = new EventTarget();
  /** @type {import("./post.js").Feed} */
  const feed = {
    changed: () => news.dispatchEvent(new Event("change")),
    watch: (listener, life) => news.addEventListener("change", listener, { signal: life }),
  };
  /** @type {(limit: number, only?: string, cursor?: string) => Promise<Api.Page<Api.Post>>} */
  const page = (limit, only, cursor) => list("v1/posts", { room, only, cursor }, limit, signal);
  let isOff = false;
  /** @param {string} [cursor] @returns {Promise<Api.Page<Api.Post>>} */
  async function read(cursor) {
    try {
      const [queue, pins, { items, next }] = await Promise.all([
        page(COUNTED_MAX, "review"),
        shelf === "all" && !cursor ? page(PAGE, "pinned") : null,
        page(PAGE, shelf === "all" ? undefined : shelf, cursor),
      ]);
      isOff = false;
      counted(queue.items.length, !!queue.next);
      return { items: [...(pins?.items ?? []), ...items.filter((it) => shelf !== "all" || !it.pinned)], next };
    } catch (error) {
      if (!hasCode(error, "module_off")) throw error;
      isOff = true;
      return { items: [], next: null };
    } finally {
      box.hidden = isOff || shelf !== "all";
    }
  }
  const vacant = () => t(isOff ? "social.off" : shelf === "all" ? "social.none" : "social.noneToReview");
  const posts = listing({ kind: "posts", read, row: (it, life) => postPart(it, feed, life), vacant }, signal);
  const box = writer({ room }, t("social.write"), posts.reset).element;
  box.hidden = shelf !== "all";
  feed.watch(posts.refresh, signal);
  on("module", (it) => it.type.startsWith("post.") && isWithin(it.room, room) && feed.changed(), signal);
  // A reaction makes no event.
  on(["resync", "places", "pulse"], feed.changed, signal);
  return [box, posts.element];
}

/** @type {Module["panel"]} */
export function socialPanel({ path }, signal) {
  const [whose, waiting, body, next] = [h("div"), h("span"), h("div", "stack"), succession(signal)];
  const chosen = { room: path, shelf: "all" };
  /** @param {number} count @param {boolean} isMore */
  const counted = (count, isMore) =>
    show(
      waiting,
      [count, isMore],
      () => count > 0 && badge(t("social.waiting", { count: `${count}${isMore ? "+" : ""}` }), "waiting"),
    );
  /** @param {Partial<typeof chosen>} change */
  function choose(change) {
    const { room, shelf } = Object.assign(chosen, change);
    if (change.room) counted(0, false);
    fill(body, feedView(room, shelf, counted, next()));
  }
  choose({});
  /** @type {[string, string][]} */
  const shelves = [
    ["all", t("social.all")],
    ["review", t("social.review")],
  ];
  const shelf = segmented(t("social.shelf"), shelves, chosen.shelf, (it) => choose({ shelf: it }));
  function update() {
    /** @type {[string, string][]} */
    const feeds = [
      [path, t("social.room")],
      [parentOf(path), nameOf(parentOf(path))],
    ];
    show(whose, feeds, () => segmented(t("social.whose"), feeds, chosen.room, (room) => choose({ room })));
  }
  on("places", update, signal);
  return { element: h("div", "stack feed", h("div", "row wrap", whose, shelf, waiting), body), update };
}
