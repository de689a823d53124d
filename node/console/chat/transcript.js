// The chat beside the map: its place, what has been said, and the turn under way.
//
// It outlives its view, so a reply goes on while the person looks at the board, and the tab keeps it across a reload.
// Each new place begins a conversation, and the earlier ones stay in sight above it. One that is with the staff goes on
// when its room is picked again.

import { get, hasCode, list, newOnce, Problem, send } from "../core/api.js";
import { pause, succession } from "../core/pace.js";
import { remembered, session, sessionName } from "../core/session.js";
import { readEvents } from "../core/sse.js";
import { tab } from "../core/store.js";

/** A point, a path, or neither where the key leaves no choice. @typedef {{position?: Api.Position, path?: string}} Where */
/**
 * One message. The fields after `content` are set on replies.
 * @typedef {object} Line
 * @property {string} id
 * @property {"user" | "assistant"} role
 * @property {string} content
 * @property {string} [time] when it was stored, if it was read from there
 * @property {boolean} [opens] whether it begins a conversation
 * @property {string} [room]
 * @property {string} [agent]
 * @property {string} [reason]
 * @property {string | null} [author]
 * @property {Api.State | null} [outcome]
 * @property {Api.ToolCall[]} [tools]
 * @property {string[]} [tasks]
 * @property {Api.Source[]} [sources]
 * @property {string | null} [note]
 * @property {"writing" | "failed" | "stopped" | "truncated" | "passed"} [state] `passed` is to the staff
 */

const LINES_MAX = 100;
const TRIES = 3;

export class Transcript {
  /** @type {Where} */
  place = {};
  /** The room that the place leads to, or that the conversation is in. */
  room = "";
  /** The room that the place leads to, which a conversation may have left. */
  landing = "";
  /** The conversation that was with the staff when another place was picked. @type {{conversation: string, room: string, landing: string} | null} */
  held = null;
  reason = "";
  agent = "assistant";
  conversation = "";
  /** @type {Api.Mode} */
  mode = "agent";
  /** @type {Line[]} */
  lines = [];
  /** How many stored messages of each conversation have been looked at. @type {Record<string, number>} */
  read = {};
  #name = sessionName();
  #network = session.network;
  #news = new EventTarget();
  #nextRoute = succession();
  /** @type {AbortController | null} */
  #turn = null;
  /** @type {{error: unknown} | "pending" | null} */
  #routing = null;
  /** @type {{line: Line, error: unknown, retry: () => void} | null} */
  #failure = null;

  #store;

  /** @param {typeof tab} [store] keeps it across a reload */
  constructor(store) {
    this.#store = store;
    const saved = JSON.parse(store?.get("chat") ?? "null");
    if (saved?.name === this.#name) Object.assign(this, saved.chat);
    for (const line of this.lines) if (line.state === "writing" || line.state === "failed") line.state = "stopped";
  }

  get isBusy() {
    return !!this.#turn;
  }

  get routing() {
    return this.#routing;
  }

  get failure() {
    return this.#failure;
  }

  /** @param {() => void} listener @param {AbortSignal} signal */
  watch(listener, signal) {
    this.#news.addEventListener("change", listener, { signal });
  }

  #changed(lasting = true) {
    this.lines = this.lines.slice(-LINES_MAX);
    if (lasting && this.#name === sessionName())
      this.#store?.set("chat", JSON.stringify({ name: this.#name, chat: this }));
    this.#news.dispatchEvent(new Event("change"));
  }

  /** @param {string} agent */
  choose(agent) {
    this.agent = agent;
    this.#changed();
  }

  /** Picks a place, and asks where it routes. @param {Where} place */
  async moveTo(place) {
    const [signal, [lon, lat]] = [this.#nextRoute(), place.position ?? []];
    const [{ conversation, room, landing }, afresh] = [this, { conversation: "", mode: "agent" }];
    // Until the place is known to lead elsewhere, a message still goes to the staff.
    if (this.mode !== "human") Object.assign(this, afresh);
    else if (room && conversation) this.held = { conversation, room, landing };
    Object.assign(this, { place, room: "", reason: "" });
    this.#routing = "pending";
    this.#changed();
    try {
      /** @type {Api.Route} */
      const route = await get("v1/route", { network: this.#network, lon, lat, room: place.path }, signal);
      const { held } = this;
      if (held && [held.room, held.landing].includes(route.path))
        Object.assign(this, held, { mode: "human", held: null });
      else Object.assign(this, afresh, { room: route.path, landing: route.path, reason: route.reason });
      this.#routing = null;
    } catch (error) {
      if (signal.aborted) return;
      Object.assign(this, afresh);
      this.#routing = hasCode(error, "place_needed") ? null : { error };
    }
    this.#changed();
  }

  clear() {
    this.stop();
    Object.assign(this, { lines: [], read: {}, mode: "agent", held: null });
    this.moveTo(this.place);
  }

  stop() {
    this.#turn?.abort();
  }

  /** @param {string} message */
  say(message) {
    const [{ position, path }, { conversation, agent }] = [this.place, this];
    const location = position && { lon: position[0], lat: position[1] };
    const where = conversation ? { conversation_id: conversation } : { network: this.#network, location, room: path };
    /** @type {Line} */
    const line = { id: newOnce(), role: "assistant", content: "", agent };
    if (this.#failure) this.#failure.line.state = "stopped";
    this.lines.push({ id: newOnce(), role: "user", content: message, opens: !conversation }, line);
    this.#run(
      line,
      { ...where, message, agent: agent === "assistant" && !conversation ? undefined : agent },
      this.place,
    );
  }

  /**
   * The line's id is the turn's Idempotency-Key, so however often it is tried, it is one turn.
   * @param {Line} line
   * @param {object} body
   * @param {Where} place
   */
  async #run(line, body, place) {
    this.#turn = new AbortController();
    this.#failure = null;
    const { signal } = this.#turn;
    for (let tried = 1; tried === 1 || line.state === "writing"; tried++) {
      Object.assign(line, { content: "", tools: [], state: "writing" });
      this.#changed();
      try {
        const response = await send("POST", "v1/chat", {
          body: { ...body, stream: true },
          once: line.id,
          signal,
          tries: 1,
        });
        await readEvents(response, (name, data) => this.#heard(line, place, name, data));
        if (line.state === "writing") throw new Problem({ code: "unreachable" });
      } catch (error) {
        if (signal.aborted) line.state = "stopped";
        else if (error instanceof Problem && error.isPassing && tried < TRIES) await pause(1000 * tried, signal);
        else {
          line.state = "failed";
          this.#failure = { line, error, retry: () => this.#run(line, body, place) };
          // It was deleted or lost its room, so the next message begins another.
          if (hasCode(error, "not_found", "room_removed")) this.conversation = "";
        }
      }
    }
    this.#turn = null;
    this.#changed();
  }

  /** @param {Line} line @param {Where} place @param {string} name @param {Api.Reply & Api.ToolCall & {text: string}} data */
  #heard(line, place, name, data) {
    if (name === "routed") Object.assign(line, { room: data.room, agent: data.agent, reason: data.reason });
    else if (name === "delta") line.content += data.text;
    else if (name === "tool") {
      const known = line.tools?.find((it) => it.id === data.id);
      if (known) known.status = data.status;
      else line.tools?.push({ id: data.id, name: data.name, status: data.status });
      if (line.content && !known) line.content += "\n\n";
    } else if (name === "done") {
      const { reply, tasks, sources, sources_note: note, conversation_id: conversation, room, mode } = data;
      const state = reply === null ? "passed" : data.truncated ? "truncated" : undefined;
      Object.assign(line, { content: reply ?? "", tasks, sources, note, state });
      this.read[conversation] ??= 0;
      // The person may have picked another place while the reply was being written.
      if (place === this.place) {
        this.#nextRoute();
        this.#routing = null;
        if (room !== this.room) this.reason = room === line.room ? data.reason : "";
        Object.assign(this, { conversation, room, mode });
      }
    }
    this.#changed(false);
  }

  /** Adds what came without being asked for: the staff's words, and the ends of tasks. @param {string} id */
  async catchUp(id) {
    const from = this.read[id];
    try {
      /** @type {[Api.Conversation, Api.Page<Api.Message>]} */
      const [{ room, mode, agent }, { items }] = await Promise.all([
        get(`v1/conversations/${id}`),
        messagesOf(id, from),
      ]);
      if (this.read[id] !== from) return;
      this.read[id] += items.length;
      this.lines.push(...items.filter((it) => it.author || it.outcome).map((it) => lineOf(it, room, agent)));
      if (id === this.conversation && room !== this.room) Object.assign(this, { room, reason: "", agent });
      if (id === this.conversation) this.mode = mode;
      if (id === this.held?.conversation) this.held = mode === "human" ? { ...this.held, room } : null;
    } catch (error) {
      if (!hasCode(error, "not_found")) throw error;
      delete this.read[id];
      if (id === this.held?.conversation) this.held = null;
    }
    this.#changed();
  }

  /** Goes on with an earlier conversation. @param {Api.Conversation} earlier */
  async resume({ id, room, agent, mode, messages }) {
    const from = Math.max(messages - LINES_MAX, 0);
    const { items } = await messagesOf(id, from);
    this.#nextRoute();
    this.#routing = null;
    Object.assign(this, { place: { path: room }, room, landing: room, reason: "", agent, mode, conversation: id });
    Object.assign(this, { lines: items.map((it) => lineOf(it, room, agent)), read: { [id]: from + items.length } });
    this.#changed();
  }
}

/** A conversation's messages, but for the first `skipped`. @param {string} id @param {number} skipped @returns {Promise<Api.Page<Api.Message>>} */
export function messagesOf(id, skipped, limit = 1000) {
  return list(`v1/conversations/${encodeURIComponent(id)}/messages`, { cursor: skipped ? skipped - 1 : null }, limit);
}

/** @param {Api.Message} message @param {string} [room] @param {string} [agent] @returns {Line} */
export function lineOf({ role, content, author, outcome, sources, task_id, created_at: time }, room, agent) {
  return { id: newOnce(), role, content, author, outcome, sources, room, agent, time, tasks: task_id ? [task_id] : [] };
}

export const transcript = remembered(() => new Transcript(tab));
