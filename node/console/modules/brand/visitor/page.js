// The public chat page: the brand's header, the conversation or the choice of a branch, and the box to write in.

import { keepUp } from "../../../chat/keep-up.js";
import { on } from "../../../core/bus.js";
import { fill, followEnd, h, keyed, show } from "../../../core/dom.js";
import { succession } from "../../../core/pace.js";
import { session } from "../../../core/session.js";
import { composer } from "../../../ui/composer.js";
import { button, iconButton } from "../../../ui/parts.js";
import { announce, notice } from "../../../ui/states.js";
import { branchPicker } from "./branches.js";
import { EXTRAS, extraButton } from "./extras.js";
import { closeFrame, isEmbedded } from "./frame.js";
import { linePart } from "./line.js";
import { trouble } from "./trouble.js";
import { waitingTasks } from "./waits.js";
import { whereabouts } from "./whereabouts.js";
import { t } from "./words.js";

/** @typedef {import("../../../chat/transcript.js").Line} Line */

/** @param {string} name @param {string | false} logo its address @param {...Child} buttons */
export function masthead(name, logo, ...buttons) {
  const close = isEmbedded && iconButton("close", t("visit.close"), closeFrame);
  const picture = logo && h("img", { src: logo, "aria-hidden": true });
  return h("header", "masthead", picture, h("h1", "cut grow", name), buttons, close);
}

/**
 * @param {import("../../../chat/transcript.js").Transcript} chat
 * @param {{brand: Api.Brand, logo: string | false, hasChoice: boolean, isRenewed: boolean}} options
 * @param {AbortSignal} signal
 */
export function chatPage(chat, { brand, logo, hasChoice, isRenewed }, signal) {
  const { here, nameOf } = whereabouts(chat, schedule, signal);
  const extras = EXTRAS.map((it) => extraButton(it, { network: session.network, here, nameOf, trouble }, signal));
  const [lines, chooser, staff, offline] = [h("ol", "lines"), h("div"), h("div"), h("div")];
  const greeting = h("p", "greeting", brand.greeting ?? t("visit.greeting"));
  const talk = h("div", "stack", isRenewed && h("p", "hint", t("visit.renewed")), lines, waitingTasks(chat, signal));
  const content = h("div", "stack", greeting, chooser, talk);
  const log = h("div", { class: "log", tabindex: 0, role: "group", "aria-label": t("chat.title") }, content);
  const sync = keyed(
    lines,
    (/** @type {Line} */ it) => it.id,
    (it) => linePart(it, chat),
    signal,
  );
  const toEnd = followEnd(log, talk, signal);

  const writer = composer("visit", t("chat.placeholder"), (text, clear) => {
    if (chat.isBusy) return;
    chat.say(text);
    clear();
    toEnd();
  });
  const [stop, fresh] = [
    iconButton("stop", t("chat.stop"), () => chat.stop()),
    button(t("chat.new"), () => chat.clear(), "quiet small"),
  ];
  const [place, nextPicker] = [h("span", "cut"), succession(signal)];
  const change = Object.assign(
    button(place, () => choose(true), "quiet small place", "pin"),
    { title: t("visit.change") },
  );
  fill(writer.tools, hasChoice && change, fresh);
  writer.sender.after(stop);
  const footer = h("footer", "", offline, staff, writer.element);

  /** @param {boolean} isChoosing */
  function choose(isChoosing) {
    const life = nextPicker();
    /** @param {import("../../../chat/transcript.js").Where} where */
    function picked(where) {
      chat.moveTo(where);
      choose(false);
    }
    const picker = isChoosing && branchPicker(picked, chat.room ? () => choose(false) : null, life);
    chooser.replaceChildren(...(picker ? [picker] : []));
    [talk.hidden, footer.hidden] = [isChoosing, isChoosing];
    (picker || writer.box).focus({ preventScroll: true });
    // Once the log has settled at its new height.
    requestAnimationFrame(() => requestAnimationFrame(() => (isChoosing ? log.scrollTo(0, 0) : toEnd())));
  }

  let [frame, told] = [0, chat.lines.at(-1)];
  function render() {
    frame = 0;
    const last = chat.lines.at(-1);
    sync(chat.lines);
    for (const extra of extras) extra.update();
    place.textContent = here().name || t("visit.change");
    show(staff, chat.mode, () => chat.mode === "human" && notice("info", t("visit.withStaff")));
    [fresh.hidden, stop.hidden, writer.sender.hidden] = [!last, !chat.isBusy, chat.isBusy];
    // A screen reader hears a reply once, when it is whole.
    if (last?.role !== "assistant" || last.state === "writing" || last === told) return;
    told = last;
    announce(last.content);
  }
  function schedule() {
    if (!frame) frame = requestAnimationFrame(render);
  }
  chat.watch(schedule, signal);
  keepUp(chat, signal);
  on("connection", (it) => show(offline, it, () => it !== "live" && notice("waiting", t("visit.offline"))), signal);
  // A frame is given the focus as a whole.
  addEventListener("focus", () => document.activeElement === document.body && writer.box.focus(), { signal });
  render();
  choose(hasChoice && !chat.room);
  return [
    masthead(
      brand.name,
      logo,
      extras.map((it) => it.element),
    ),
    h("main", "chat", log, footer),
  ];
}
