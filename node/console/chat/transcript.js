// The chat beside the map: its place, what has been said, and the turn under way.
//
// It outlives its view, so a reply goes on while the person looks at the board, and the tab keeps it across a reload.
// Each new place begins a conversation, and the earlier ones stay in sight above it. One that is with the staff goes on
// when its room is picked again.
//
// A first turn that is cut short may or may not have left a conversation, as by calling the staff, and a tool that is
// still running may yet do so. Its id is kept, and the chat goes on with it if it turns out to exist.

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
/**
 * A message on its way.
 * @typedef {object} Turn
 * @property {Line} line its reply
 * @property {Where} place
 * @property {string} agent the one that was shown when it was sent
 * @property {object} body
 * @property {object} [otherwise] the body to send if the conversation turns out not to exist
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
  /** Whether the person has chosen the agent since the last reply. If not, the node knows better who answers. */
  isChosen = false;
  conversation = "";
  /** The conversation that a first turn was given, until it is known to exist. */
  begun = "";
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
    Object.assign(this, { agent, isChosen: true });
    this.#changed();
  }

  /** Looks out for a conversation that a first turn may leave. @param {string} id */
  lookOutFor(id) {
    this.begun = id;
    this.read[id] ??= 0;
    this.#changed();
  }

  /** Goes on in a conversation, whatever the place is still being routed to. @param {string} conversation */
  #enter(conversation) {
    this.#nextRoute();
    this.#routing = null;
    Object.assign(this, { conversation, begun: "" });
  }

  /** Picks a place, and asks where it routes. @param {Where} place */
  async moveTo(place) {
    const [signal, [lon, lat]] = [this.#nextRoute(), place.position ?? []];
    const [{ conversation, room, landing }, afresh] = [this, { conversation: "", mode: "agent" }];
    // Until the place is known to lead elsewhere, a message still goes to the staff.
    if (this.mode !== "human") Object.assign(this, afresh);
    else if (room && conversation) this.held = { conversation, room, landing };
    Object.assign(this, { place, room: "", reason: "", begun: "" });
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
    const { place, conversation, begun, agent } = this;
    const location = place.position && { lon: place.position[0], lat: place.position[1] };
    const [id, named] = [conversation || begun, agent === "assistant" ? undefined : agent];
    const opening = { message, agent: named, network: this.#network, location, room: place.path };
    /** @type {Line} */
    const line = { id: newOnce(), role: "assistant", content: "", agent };
    if (this.#failure) this.#failure.line.state = "stopped";
    this.lines.push({ id: newOnce(), role: "user", content: message, opens: !id }, line);
    // A new conversation keeps the agent of the last, even if its first turn is cut short.
    if (!conversation && named) this.isChosen = true;
    const body = id ? { message, agent: this.isChosen ? agent : undefined, conversation_id: id } : opening;
    this.#run({ line, place, agent, body, otherwise: begun ? opening : undefined });
  }

  /**
   * The line's id is the turn's Idempotency-Key, so however often it is tried, it is one turn.
   * @param {Turn} turn
   */
  async #run(turn) {
    const { line } = turn;
    this.#turn = new AbortController();
    this.#failure = null;
    const { signal } = this.#turn;
    for (let tried = 1; tried === 1 || line.state === "writing"; tried++) {
      Object.assign(line, { content: "", tools: [], state: "writing" });
      this.#changed();
      try {
        const response = await send("POST", "v1/chat", {
          body: { ...turn.body, stream: true },
          once: line.id,
          signal,
          tries: 1,
        });
        await readEvents(response, (name, data) => this.#heard(turn, name, data));
        if (line.state === "writing") throw new Problem({ code: "unreachable" });
      } catch (error) {
        if (signal.aborted) line.state = "stopped";
        else if (turn.otherwise && hasCode(error, "not_found", "room_removed"))
          Object.assign(turn, { body: turn.otherwise, otherwise: undefined });
        else if (error instanceof Problem && error.isPassing && tried < TRIES) await pause(1000 * tried, signal);
        else {
          line.state = "failed";
          this.#failure = { line, error, retry: () => this.#run(turn) };
          // It was deleted or lost its room, so the next message begins another.
          if (hasCode(error, "not_found", "room_removed")) this.conversation = "";
        }
      }
    }
    this.#turn = null;
    this.#changed();
  }

  /** @param {Turn} turn @param {string} name @param {Api.Reply & Api.ToolCall & {text: string}} data */
  #heard(turn, name, data) {
    const { line, place, agent } = turn;
    if (name === "routed") {
      turn.otherwise = undefined;
      Object.assign(line, { room: data.room, agent: data.agent, reason: data.reason });
      if (place === this.place && !this.conversation) this.lookOutFor(data.conversation_id);
    } else if (name === "delta") line.content += data.text;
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
        const isTransferred = room !== line.room;
        this.#enter(conversation);
        if (room !== this.room) this.reason = isTransferred ? "" : data.reason;
        Object.assign(this, { room, mode });
        if (reply !== null && agent === this.agent)
          Object.assign(this, { agent: isTransferred ? "assistant" : data.agent, isChosen: false });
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
      if (id === this.begun) this.#enter(id);
      if (id === this.conversation && room !== this.room)
        Object.assign(this, { room, reason: "", agent, isChosen: false });
      if (id === this.conversation) this.mode = mode;
      if (id === this.held?.conversation) this.held = mode === "human" ? { ...this.held, room } : null;
    } catch (error) {
      if (!hasCode(error, "not_found")) throw error;
      if (id !== this.begun) delete this.read[id];
      if (id === this.held?.conversation) this.held = null;
    }
    this.#changed();
  }

  /** Goes on with an earlier conversation. @param {Api.Conversation} earlier */
  async resume({ id, room, agent, mode, messages }) {
    const from = Math.max(messages - LINES_MAX, 0);
    const { items } = await messagesOf(id, from);
    this.#enter(id);
    Object.assign(this, { place: { path: room }, room, landing: room, reason: "", agent, isChosen: false, mode });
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
