// Starts the public chat page: gets a visitor's session, and goes on where this browser left off.

import { Transcript } from "../../../chat/transcript.js";
import { get, hasCode, Problem, post, ROOT, useKey } from "../../../core/api.js";
import { on } from "../../../core/bus.js";
import { fill, h } from "../../../core/dom.js";
import { locale } from "../../../core/i18n.js";
import { follow, whileVisible } from "../../../core/live.js";
import { pause, succession } from "../../../core/pace.js";
import { networkPath, session } from "../../../core/session.js";
import { ignoreRepeatedPresses } from "../../../ui/once.js";
import { findBranches } from "./branches.js";
import { wearColours } from "./colours.js";
import { EXTRAS } from "./extras.js";
import { greetParent } from "./frame.js";
import { recall, remember } from "./memory.js";
import { chatPage, masthead } from "./page.js";
import { trouble } from "./trouble.js";
import { t } from "./words.js";

const EVENTS = ["task.*", "message.*", "conversation.*", ...EXTRAS.flatMap((it) => it.events)];
/** Each try to reconnect counts against the visitor's rate. */
const RETRY_MAX_MS = 15_000;
const FEED_PATIENCE_MS = 1500;

const app = /** @type {HTMLElement} */ (document.getElementById("app"));
const nextPage = succession();

/** @returns {Promise<string>} */
async function newSession() {
  useKey("");
  try {
    /** @type {{key: string}} */
    const { key } = await post(networkPath("visits"), undefined);
    remember({ key, conversation: "" });
    return key;
  } catch (error) {
    throw hasCode(error, "rate_limited") ? new Problem({ status: 429, code: "crowded" }) : error;
  }
}

/** Whatever is read before the feed is open must be read again, so the page waits a little for it. @param {AbortSignal} signal */
function listen(signal) {
  const answered = new Promise((resolve) => on("connection", resolve, signal));
  whileVisible((visit) => follow(EVENTS, visit, RETRY_MAX_MS), signal);
  return Promise.race([answered, pause(FEED_PATIENCE_MS, signal)]);
}

/** The kept conversation, or else the kept place. @param {Api.Branch[]} branches @param {AbortSignal} signal */
async function restore(branches, signal) {
  const [chat, { place, conversation }] = [new Transcript(), recall()];
  try {
    if (conversation) await chat.resume(await get(`v1/conversations/${encodeURIComponent(conversation)}`, {}, signal));
    chat.place = place ?? chat.place;
  } catch (error) {
    if (!hasCode(error, "not_found", "room_removed")) throw error;
  }
  if (!chat.room && branches.length < 2) await chat.moveTo({ path: branches[0]?.path });
  else if (!chat.room && place) await chat.moveTo(place);
  // The page may have been left in its first turn, whose tool has yet to call the staff.
  if (conversation && chat.room && !chat.conversation) chat.lookOutFor(conversation);
  let { begun } = chat;
  chat.watch(() => {
    if (chat.isBusy ? chat.begun === begun : !chat.room) return;
    begun = chat.begun;
    remember({ place: chat.place, conversation: chat.conversation || begun });
  }, signal);
  return chat;
}

/** @param {{key: string, unsent?: string, hadChat: boolean}} [ended] the session that the node has just refused */
async function start(ended) {
  const signal = nextPage();
  /** @type {string | false} */
  let logo = false;
  fill(app, h("main", "interlude", h("i", { class: "spinner", role: "status", title: t("common.loading") })));
  /** @type {string | undefined} */
  let key;
  try {
    useKey("");
    /** @type {Api.Brand} */
    const brand = await get(networkPath("brand"), {}, signal);
    wearColours(brand, signal);
    logo = brand.logo && new URL(`chat/${encodeURIComponent(session.network)}/logo`, ROOT).href;
    if (logo) document.querySelector("link[rel=icon]")?.setAttribute("href", logo);

    // Another tab may have renewed the session already.
    const kept = recall().key;
    const used = kept && kept !== ended?.key ? kept : await newSession();
    key = used;
    useKey(used);
    const { items } = await findBranches({}, signal);
    await listen(signal);
    const chat = await restore(items, signal);
    fill(app, chatPage(chat, { brand, logo, hasChoice: items.length > 1, isRenewed: !!ended?.hadChat }, signal));
    if (document.hasFocus()) app.querySelector("textarea")?.focus();
    if (ended?.unsent && chat.room) chat.say(ended.unsent);
    const renew = () => {
      const unsent = chat.isBusy || chat.failure ? chat.lines.findLast((it) => it.role === "user")?.content : undefined;
      start({ key: used, unsent, hadChat: !!chat.conversation });
    };
    on("unauthorized", renew, signal);
  } catch (error) {
    if (signal.aborted) return;
    // The feed stops too.
    nextPage();
    // A session that is refused as soon as it is made is not replaced without being asked.
    if (key && !ended && hasCode(error, "unauthorized")) start({ key, hadChat: !!recall().conversation });
    else
      fill(
        app,
        masthead(document.title, logo),
        h(
          "main",
          "interlude",
          trouble(error, () => start(ended)),
        ),
      );
  }
}

session.network = document.documentElement.dataset.network ?? "";
document.documentElement.lang = locale();
greetParent();
ignoreRepeatedPresses();
start();
