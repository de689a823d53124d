// The room that the chat is in: its name for the public, and the modules that are on there.

import { encodePath, get } from "../../../core/api.js";
import { on } from "../../../core/bus.js";
import { refresher } from "../../../core/pace.js";
import { networkPath } from "../../../core/session.js";
import { unturned } from "../../../core/unseen.js";

/** @param {import("../../../chat/transcript.js").Transcript} chat @param {() => void} changed @param {AbortSignal} signal */
export function whereabouts(chat, changed, signal) {
  /** @type {Map<string, string>} */
  const names = new Map();
  let [asked, known] = [chat.room, { room: "", name: "", modules: /** @type {string[]} */ ([]) }];
  /** A lobby goes by its branch's name. @param {string} path */
  async function nameOf(path) {
    if (!names.has(path)) {
      /** @type {Api.NamedRoute} */
      const { community, room } = await get(networkPath("route"), { room: path }, signal);
      names.set(path, unturned(room.id === "lobby" ? community.name : `${community.name} › ${room.name}`));
    }
    return names.get(path) ?? "";
  }
  async function load() {
    const { room } = chat;
    if (!room) return;
    /** @type {[string, Api.Room]} */
    const [name, { modules }] = await Promise.all([nameOf(room), get(`v1/rooms/${encodePath(room)}`, {}, signal)]);
    known = { room, name, modules };
    changed();
  }
  // The chat works without these, and they are asked for again when the connection is back.
  const refresh = refresher(load, () => {}, signal);
  on("resync", refresh, signal);
  chat.watch(() => {
    if (chat.room !== asked) refresh();
    asked = chat.room;
  }, signal);
  return { nameOf, here: () => ({ ...known, position: chat.place.position }) };
}
