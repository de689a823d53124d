// One post, with its reactions, its replies and what a moderator may do to it.

import { call, list, post } from "../../core/api.js";
import { fill, h, show } from "../../core/dom.js";
import { succession } from "../../core/pace.js";
import { isWithin, session } from "../../core/session.js";
import { ask } from "../../ui/dialog.js";
import { icon } from "../../ui/icons.js";
import { listing } from "../../ui/listing.js";
import { ago, badge, button, iconButton } from "../../ui/parts.js";
import { attempt } from "../../ui/states.js";
import { t } from "./words.js";
import { writer } from "./writer.js";

/**
 * @typedef {object} Feed
 * @property {() => void} changed has everything read again
 * @property {(listener: () => void, signal: AbortSignal) => void} watch
 */

const REACTIONS = ["👍", "❤️", "🎉", "😂", "🙏"];
const REPLIES_PAGE = 20;

/** @param {Api.Post} it @param {boolean} isApart whether it is shown outside its thread */
function byline({ by, name, user, state, pinned, reports, reply_to, created_at }, isApart) {
  if (state === "deleted") return h("span", "muted", t("social.deleted"));
  // Anyone may give any name, so the kind of author is always shown.
  const [given, kind] = [name ?? user, t(`social.by.${by}`)];
  return [
    icon(by === "agent" ? "agent" : "person"),
    h("strong", "", given ?? kind),
    h("small", "", given && `${kind} · `, ago(created_at)),
    isApart && reply_to && badge(t("social.isReply")),
    pinned && badge(t("social.pinned"), "accent", "star"),
    state !== "published" && badge(t(`social.${state}`), state === "pending" ? "waiting" : ""),
    !!reports && badge(t("social.reports", { count: reports }), "failed"),
  ];
}

/** @param {Api.Post} it @param {(body: object) => void} change @param {() => void} remove */
function moderation({ room, state, pinned, reports, reply_to, own }, change, remove) {
  const [moderates, isOut] = [isWithin(room, session.me?.scope ?? ""), state === "published"];
  return (
    state !== "deleted" && [
      moderates && [
        (!isOut || !!reports) &&
          button(t(isOut ? "social.keep" : "social.publish"), () => change({ state: "published" }), "small"),
        isOut &&
          !reply_to &&
          button(t(pinned ? "social.unpin" : "social.pin"), () => change({ pinned: !pinned }), "quiet small"),
        state !== "hidden" && button(t("social.hide"), () => change({ state: "hidden" }), "quiet small"),
      ],
      (moderates || own) && button(t("social.delete"), remove, "quiet small"),
    ]
  );
}

/** @param {Api.Post} it @param {boolean} isChoosing whether unused ones are offered @param {(body: object) => void} react */
function reactionButtons({ reactions, own_reactions }, isChoosing, react) {
  return [...new Set([...Object.keys(reactions), ...(isChoosing ? REACTIONS : [])])].map((reaction) => {
    const [remove, count] = [own_reactions.includes(reaction), reactions[reaction]];
    const element = button(
      count ? `${reaction} ${count}` : reaction,
      () => react({ reaction, remove }),
      "small reaction",
    );
    return Object.assign(element, { ariaPressed: String(remove) });
  });
}

/** @param {Api.Post} parent @param {Feed} feed @param {AbortSignal} signal */
function thread({ id, state }, feed, signal) {
  /** @type {(cursor?: string) => Promise<Api.Page<Api.Post>>} */
  const read = (cursor) => list(`v1/posts/${id}/replies`, { cursor }, REPLIES_PAGE, signal);
  const replies = listing({ kind: "posts", read, row: (it, life) => postPart(it, feed, life, false) }, signal);
  feed.watch(replies.refresh, signal);
  return [
    replies.element,
    state === "published" && writer({ reply_to: id }, t("social.writeReply"), feed.changed).element,
  ];
}

/** @param {Api.Post} first @param {Feed} feed @param {AbortSignal} signal @returns {Part<Api.Post>} */
export function postPart(first, feed, signal, isApart = true) {
  const [path, nextThread] = [`v1/posts/${first.id}`, succession(signal)];
  const [head, words, errors, replies] = [h("header", "row wrap"), h("p"), h("div"), h("div", "stack replies")];
  const actions = h("div", "row wrap actions");
  let [now, isOpen, isChoosing] = [first, false, false];

  /** @param {() => Promise<Api.Post>} work */
  const act = (work) =>
    attempt(actions, errors, async () => {
      isChoosing = false;
      update(await work());
      feed.changed();
    });
  function remove() {
    const options = { title: t("social.deleteTitle"), action: t("social.delete"), danger: true, signal };
    ask(options, h("p", "", t("social.deleteText")), () => call("DELETE", path).then(feed.changed));
  }
  function toggleThread() {
    isOpen = !isOpen;
    const life = nextThread();
    fill(replies, isOpen && thread(now, feed, life));
    update(now);
    if (!now.replies) replies.querySelector("textarea")?.focus();
  }
  function toggleChoices() {
    isChoosing = !isChoosing;
    update(now);
  }
  function buttons() {
    const isOut = now.state === "published";
    const label = now.replies ? t("social.replies", { count: now.replies }) : t("social.reply");
    const opener = Object.assign(button(label, toggleThread, "quiet small", "chat"), { ariaExpanded: String(isOpen) });
    return [
      !now.reply_to && (isOut || now.replies > 0) && opener,
      isOut &&
        Object.assign(iconButton("smile", t("social.react"), toggleChoices), { ariaExpanded: String(isChoosing) }),
      isOut && reactionButtons(now, isChoosing, (body) => act(() => post(`${path}/reactions`, body))),
      h(
        "div",
        "row moderation",
        moderation(now, (body) => act(() => call("PATCH", path, { body })), remove),
      ),
    ];
  }
  /** @param {Api.Post} it */
  function update(it) {
    now = it;
    show(head, it, () => byline(it, isApart));
    show(words, it.text, () => it.text);
    show(actions, [it, isOpen, isChoosing], buttons);
  }
  return { element: h("li", "post", head, words, actions, errors, replies), update };
}
