// Brings a chat what the feed tells of: the staff's words, hand-overs and the ends of tasks.

import { on } from "../core/bus.js";
import { refresher } from "../core/pace.js";

/** @param {import("./transcript.js").Transcript} chat @param {AbortSignal} signal */
export function keepUp(chat, signal) {
  /** The conversations that may have news. */
  const behind = new Set(Object.keys(chat.read));
  const catchUp = async () => {
    // A turn under way may yet show a conversation to be this chat's, and its reply belongs first.
    for (const id of chat.isBusy ? [] : [...behind]) {
      behind.delete(id);
      if (id in chat.read) await chat.catchUp(id);
    }
  };
  // A failure means a lost connection, and all are asked again when it is back.
  const refresh = refresher(catchUp, () => {}, signal);
  /** @param {string[]} ids */
  const mark = (ids) => {
    for (const id of ids) behind.add(id);
    refresh();
  };
  on("event", ({ conversation_id: id }) => id && (chat.isBusy || id in chat.read) && mark([id]), signal);
  on("resync", () => mark(Object.keys(chat.read)), signal);
  chat.watch(() => behind.size > 0 && !chat.isBusy && refresh(), signal);
}
