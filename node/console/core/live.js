// Keeps the page current, through one event stream and one poll that all views share.
//
// A browser allows six connections to a host across its tabs, so a hidden tab holds none. The feed does not report
// a task's start, which is why the counts are polled beside it.

import { call, hasCode, Problem, send } from "./api.js";
import { emit, on } from "./bus.js";
import { pause, refresher, succession } from "./pace.js";
import { isAtLeast, networkPath, session } from "./session.js";
import { readEvents } from "./sse.js";

const TICK_MS = 2000;
/** Work can move on and leave every count as it was. */
const TICKS_TO_A_PULSE = 3;
/** A guest's rate may be low, and its few cards tell of all but their start on the feed. */
const TICKS_TO_A_GUESTS_PULSE = 30;
const RETRY_MAX_MS = 4000;
/** Entities' comings and goings are left out: a busy network has thousands a second, and the map asks where they are. */
const TYPES = ["task.*", "message.*", "conversation.*", "agent.*"];
/** The bus's topic for each family of events. Any other family is a module's. @type {Record<string, keyof Topics>} */
const TOPICS = { task: "event", message: "event", conversation: "event", agent: "deed" };

/** The rooms' latest counts. A guest has none. @type {Api.Activity | null} */
export let activity = null;

/** @param {string[]} types the modules' events @param {AbortSignal} signal */
export function goLive(types, signal) {
  activity = null;
  whileVisible((visit) => {
    tick(visit);
    if (session.network) follow([...TYPES, ...types], visit);
    if (session.network && isAtLeast("member")) count(visit);
  }, signal);
}

/** @param {(visit: AbortSignal) => void} start its signal ends when the tab is hidden @param {AbortSignal} signal */
export function whileVisible(start, signal) {
  const next = succession(signal);
  const restart = () => {
    const visit = next();
    if (!document.hidden) start(visit);
  };
  document.addEventListener("visibilitychange", restart, { signal });
  restart();
}

/** @param {AbortSignal} signal */
async function tick(signal) {
  for (let ticks = 1; ; ticks++) {
    await pause(TICK_MS, signal);
    if (signal.aborted) return;
    emit("tick");
    if (ticks % (isAtLeast("member") ? TICKS_TO_A_PULSE : TICKS_TO_A_GUESTS_PULSE) === 0) emit("pulse");
  }
}

/** @param {unknown} error */
function report(error) {
  if (hasCode(error, "not_found")) emit("networks");
  else if (hasCode(error, "rate_limited")) emit("connection", "limited");
  else emit("connection", hasCode(error, "no_quorum", "not_ready") ? "electing" : "offline");
}

/** @param {AbortSignal} signal */
function count(signal) {
  const load = async () => {
    /** @type {Api.Activity} */
    const now = await call("GET", networkPath("activity"), { signal, tries: 1 });
    emit("connection", "live");
    if (JSON.stringify(now) === JSON.stringify(activity)) return;
    activity = now;
    emit("activity");
    emit("pulse");
  };
  on(["tick", "event", "task", "resync"], refresher(load, report, signal, 700), signal);
}

/** Passes the feed's events to the bus. @param {string[]} types @param {AbortSignal} signal */
export async function follow(types, signal, retryMaxMs = RETRY_MAX_MS) {
  /** @type {Record<string, string>} */
  const headers = { Accept: "text/event-stream" };
  for (let failures = 0; !signal.aborted; failures++) {
    try {
      const options = { query: { after: "latest", type: types.join() }, headers, signal, tries: 1 };
      const response = await send("GET", networkPath("events"), options);
      failures = 0;
      emit("connection", "live");
      emit("resync");
      await readEvents(response, (_, /** @type {Api.FeedEvent} */ event) => {
        headers["Last-Event-ID"] = String(event.id);
        emit(TOPICS[event.type.split(".")[0]] ?? "module", event);
      });
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof Problem)) reportError(error);
      report(error);
    }
    await pause(Math.min(250 * 2 ** failures, retryMaxMs), signal);
  }
}
