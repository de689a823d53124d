// The panel beside the map: where the picked place routes and why, and a chat with that room.

import { encodePath, get, hasCode, list } from "../core/api.js";
import { on } from "../core/bus.js";
import { fill, followEnd, h, keyed, show } from "../core/dom.js";
import { BadInput } from "../core/files.js";
import { coordinates } from "../core/format.js";
import { t } from "../core/i18n.js";
import { locate } from "../core/locate.js";
import { succession } from "../core/pace.js";
import { fullNameOf, nameOf, parentOf } from "../core/places.js";
import { href } from "../core/router.js";
import { isAtLeast, session } from "../core/session.js";
import { composer } from "../ui/composer.js";
import { icon } from "../ui/icons.js";
import { ago, button, iconButton, select } from "../ui/parts.js";
import { announce, attempt, empty, failure, notice, withCode } from "../ui/states.js";
import { keepUp } from "./keep-up.js";
import { agentName, linePart } from "./line.js";
import { reasonText } from "./reasons.js";
import { transcript } from "./transcript.js";

const RECENT_MAX = 3;

/** @param {ReturnType<typeof transcript>} chat */
function whereabouts(chat) {
  const { room, reason, routing, place } = chat;
  if (routing === "pending") return h("p", "row muted", h("i", "spinner"), t("chat.routing"));
  if (routing && hasCode(routing.error, "outside_network")) {
    const detail = routing.error instanceof Error && withCode(routing.error.message);
    return [h("h2", "", t("problem.outside_network")), h("p", { class: "reason", lang: "en" }, detail)];
  }
  if (routing) return failure(routing.error, () => chat.moveTo(place));
  if (!room) return [h("h2", "", t("chat.noPlace")), h("p", "reason", t("chat.noPlaceText"))];
  const name = isAtLeast("member") ? h("a", { href: href("rooms", room) }, nameOf(room)) : nameOf(room);
  return [
    h("p", "eyebrow cut", nameOf(parentOf(room)), place.position && h("span", "", coordinates(place.position))),
    h("h2", "cut", name),
    reason && h("p", "reason", reasonText(reason)),
  ];
}

/** A guest reaches only the default agent, and so has no choice. @param {ReturnType<typeof transcript>} chat @param {AbortSignal} signal */
function agentChoice(chat, signal) {
  const [element, next] = [h("span"), succession(signal)];
  let [room, names] = ["", ["assistant", "captain"]];
  function render() {
    show(element, [names, chat.agent], () => {
      const options = [...new Set([...names, chat.agent])].map(
        (it) => /** @type {[string, string]} */ ([it, agentName(it)]),
      );
      return Object.assign(
        select(options, chat.agent, (it) => chat.choose(it)),
        { ariaLabel: t("chat.agent") },
      );
    });
  }
  async function update() {
    render();
    if (!chat.room || chat.room === room) return;
    room = chat.room;
    /** @type {Api.Room | null} */
    const found = await get(`v1/rooms/${encodePath(room)}`, {}, next()).catch(() => null);
    if (!found?.agents) return;
    names = found.agents.map((it) => it.name);
    if (names.includes(chat.agent)) render();
    else chat.choose("assistant");
  }
  chat.watch(update, signal);
  update();
  return element;
}

/** What an empty chat shows, with the key's latest conversations. @param {ReturnType<typeof transcript>} chat @param {AbortSignal} signal */
function welcome(chat, signal) {
  const [recent, errors] = [h("div", "recent"), h("div")];
  /** @param {Api.Conversation} it */
  function row(it) {
    const label = [
      h("span", "cut", `${agentName(it.agent)} · ${fullNameOf(it.room)}`),
      h("small", "", ago(it.updated_at)),
    ];
    return button(label, () => attempt(recent, errors, () => chat.resume(it)), "", "chat");
  }
  /** @param {Api.Page<Api.Conversation>} page */
  function offer({ items }) {
    const own = items.filter((it) => it.own).slice(0, RECENT_MAX);
    const render = () => fill(recent, own.length > 0 && h("h3", "", t("chat.recent")), own.map(row));
    on("places", render, signal);
    render();
  }
  // The offer is a convenience, and the chat works without it.
  list("v1/conversations", { network: session.network }, 100, signal).then(offer, () => {});
  const text = t(isAtLeast("member") ? "chat.welcomeMember" : "chat.welcomeGuest");
  return empty("chat", t("chat.welcome"), text, recent, errors);
}

/** @param {(position: Api.Position) => void} reveal brings a position into sight @param {AbortSignal} signal */
export function chatPanel(reveal, signal) {
  const chat = transcript();
  const [where, start, lines, errors] = [
    h("div", { class: "where", role: "status" }),
    h("div"),
    h("ol", "lines"),
    h("div"),
  ];
  const [log, staff] = [
    h("div", { class: "log", tabindex: 0, role: "group", "aria-label": t("chat.title") }, start, lines),
    h("div"),
  ];
  const sync = keyed(
    lines,
    (/** @type {import("./transcript.js").Line} */ it) => it.id,
    (it, life) => linePart(it, life, () => chat.failure),
    signal,
  );
  const toEnd = followEnd(log, lines, signal);

  const writer = composer("chat", t("chat.placeholder"), (text, clear) => {
    if (chat.isBusy) return;
    const isPlaced = chat.room || chat.routing === "pending";
    fill(errors, !isPlaced && failure(new BadInput("place")));
    if (!isPlaced) return;
    chat.say(text);
    clear();
    toEnd();
  });
  const useLocation = async () => {
    const position = await locate();
    chat.moveTo({ position });
    reveal(position);
  };
  const here = button(t("chat.locate"), () => attempt(here, errors, useLocation), "quiet small", "locate");
  const [stop, fresh] = [
    iconButton("stop", t("chat.stop"), () => chat.stop()),
    iconButton("plus", t("chat.new"), () => chat.clear()),
  ];
  fill(writer.tools, isAtLeast("member") && agentChoice(chat, signal), here);
  writer.sender.after(stop);
  const element = h(
    "section",
    { class: "chat", "aria-label": t("chat.title") },
    h("header", "", h("span", "emblem", icon("pin")), where, fresh),
    log,
    h("footer", "", staff, errors, writer.element),
  );

  let [frame, told, place] = [0, chat.lines.at(-1), chat.place];
  function render() {
    frame = 0;
    const [isEmpty, last] = [!chat.lines.length, chat.lines.at(-1)];
    show(where, [chat.room && fullNameOf(chat.room), chat.reason, chat.routing, chat.place], () => whereabouts(chat));
    show(start, isEmpty, () => isEmpty && welcome(chat, signal));
    show(staff, chat.mode, () => chat.mode === "human" && notice("info", t("chat.withStaff")));
    sync(chat.lines);
    element.classList.toggle("talking", !isEmpty);
    element.classList.toggle("under-way", !!chat.conversation || chat.isBusy);
    [fresh.hidden, stop.hidden, writer.sender.hidden] = [isEmpty, !chat.isBusy, chat.isBusy];
    if (place !== chat.place) fill(errors);
    place = chat.place;
    // A screen reader hears a reply once, when it is whole.
    if (last?.role !== "assistant" || last.state === "writing" || last === told) return;
    told = last;
    announce(last.content);
  }
  const schedule = () => {
    if (!frame) frame = requestAnimationFrame(render);
  };
  chat.watch(schedule, signal);
  on("places", schedule, signal);
  render();
  if (!chat.room && chat.routing !== "pending") chat.moveTo(chat.place);
  keepUp(chat, signal);
  return element;
}
