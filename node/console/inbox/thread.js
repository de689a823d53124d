// One conversation, as the staff see it: take it over, reply, hand it back, or transfer it.

import { linePart } from "../chat/line.js";
import { lineOf, messagesOf } from "../chat/transcript.js";
import { get, hasCode, newOnce, post } from "../core/api.js";
import { on } from "../core/bus.js";
import { fill, followEnd, h, keyed, show } from "../core/dom.js";
import { BadInput } from "../core/files.js";
import { shortId } from "../core/format.js";
import { t, term } from "../core/i18n.js";
import { refresher } from "../core/pace.js";
import { fullNameOf } from "../core/places.js";
import { href } from "../core/router.js";
import { composer } from "../ui/composer.js";
import { ask } from "../ui/dialog.js";
import { backLink, badge, button, field } from "../ui/parts.js";
import { placePicker } from "../ui/picker.js";
import { announce, attempt, failedView, loading, notice, toast } from "../ui/states.js";

/** @typedef {import("../chat/transcript.js").Line} Line */

const BATCH = 50;

/** @param {Api.Conversation} it */
export const customerOf = (it) => it.user ?? (it.own ? t("inbox.you") : t("inbox.visitor", { id: shortId(it.id) }));

/** @param {Api.Conversation} conversation @param {(body: object) => Promise<unknown>} transfer @param {AbortSignal} signal */
function askForRoom(conversation, transfer, signal) {
  let room = "";
  /** @param {import("../core/places.js").Place} place */
  const picked = ({ path }) => {
    room = path;
    picker.input.value = fullNameOf(path);
  };
  const picker = placePicker(t("inbox.findRoom"), picked, signal, (place) => place.path !== conversation.room);
  picker.input.addEventListener("input", () => {
    room = "";
  });
  const reason = h("input", { type: "text" });
  const body = [field(t("place.room"), picker.element), field(t("inbox.reason"), reason, t("inbox.reasonHint"))];
  ask({ title: t("inbox.transferTitle"), action: t("inbox.transfer"), signal }, body, async () => {
    if (!room) throw new BadInput("room");
    await transfer({ room, reason: reason.value.trim() || undefined });
    toast(t("inbox.transferred", { room: fullNameOf(room) }));
  });
}

/** @param {string} id @param {AbortSignal} signal */
export function thread(id, signal) {
  const path = `v1/conversations/${encodeURIComponent(id)}`;
  const [title, actions, why, errors] = [h("div", "grow"), h("div", "row"), h("div"), h("div")];
  const [earlier, messages] = [h("div", "row centre", loading()), h("ol", "lines")];
  const log = h(
    "div",
    { class: "log", tabindex: 0, role: "group", "aria-label": t("inbox.messages") },
    earlier,
    messages,
  );
  const [sync, toEnd] = [
    keyed(messages, (/** @type {Line} */ it) => it.id, linePart, signal),
    followEnd(log, messages, signal),
  ];
  /** @type {Line[]} */
  let lines = [];
  /** How many messages lie before those that are shown, or -1 until that is known. */
  let skipped = -1;

  /** @param {string} verb @param {object} body @param {string} [once] */
  const write = (verb, body, once) => post(`${path}/${verb}`, body, once).then(refresh);

  async function showEarlier() {
    const from = Math.max(skipped - BATCH, 0);
    const { items } = await messagesOf(id, from, skipped - from);
    const below = log.scrollHeight - log.scrollTop;
    [lines, skipped] = [[...items.map((it) => lineOf(it)), ...lines], from];
    renderLines();
    log.scrollTop = log.scrollHeight - below;
  }

  function renderLines() {
    sync(lines);
    show(
      earlier,
      skipped > 0,
      () => skipped > 0 && button(t("inbox.earlier"), () => attempt(earlier, errors, showEarlier), "small"),
    );
  }

  async function load() {
    /** @type {Api.Conversation} */
    const it = await get(path, {}, signal);
    if (skipped < 0) skipped = Math.max(it.messages - BATCH, 0);
    const { items } = await messagesOf(id, skipped + lines.length);
    if (lines.length && items.at(-1)?.role === "user") announce(items.at(-1)?.content ?? "");
    lines.push(...items.map((message) => lineOf(message)));
    renderLines();
    const [isHuman, { handover }] = [it.mode === "human", it];
    show(title, [fullNameOf(it.room), it.mode], () => [
      h("div", "row", h("h2", "cut", customerOf(it)), badge(t(`inbox.${it.mode}`), isHuman ? "waiting" : "")),
      h("a", { class: "muted", href: href("rooms", it.room) }, fullNameOf(it.room)),
    ]);
    const toggle = () => attempt(actions, errors, () => write("mode", { mode: isHuman ? "agent" : "human" }));
    show(actions, [it.mode, it.room], () => [
      button(t("inbox.transfer"), () => askForRoom(it, (body) => write("transfer", body), signal), "", "transfer"),
      isHuman
        ? button(t("inbox.handBack"), toggle, "", "agent")
        : button(t("inbox.takeOver"), toggle, "primary", "person"),
    ]);
    show(
      why,
      handover,
      () =>
        handover?.reason &&
        notice("info", h("strong", "", term("handover", handover.kind)), h("p", { tabindex: 0 }, handover.reason)),
    );
    fill(writer.tools, h("small", "hint", t(isHuman ? "inbox.youAnswer" : "inbox.agentAnswers")));
    if (!log.isConnected) fill(element, parts);
  }
  /** @param {unknown} error */
  const failed = (error) =>
    (skipped < 0 || hasCode(error, "not_found")) && fill(element, h("header", "", back), failedView(error, refresh));
  const refresh = refresher(load, failed, signal);
  on("event", (event) => event.conversation_id === id && refresh(), signal);
  on(["resync", "places"], refresh, signal);

  // Sending the same words again after a failure is the same request, so it cannot arrive twice.
  let sending = { content: "", once: "" };
  const writer = composer(id, t("inbox.reply"), (content, clear) =>
    attempt(writer.sender, errors, async () => {
      if (content !== sending.content) sending = { content, once: newOnce() };
      await write("messages", { content }, sending.once);
      sending.content = "";
      clear();
      toEnd();
    }),
  );
  const back = backLink(href("inbox"));
  const parts = [
    h("header", "", backLink(href("inbox")), title, actions),
    why,
    log,
    h("footer", "", errors, writer.element),
  ];
  const element = h("section", "thread", parts);
  return element;
}
