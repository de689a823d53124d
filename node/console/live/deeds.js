// What live agents have lately said, emitted and started.

import { taskPath, titleOf } from "../board/tasks.js";
import { get } from "../core/api.js";
import { on } from "../core/bus.js";
import { refresher } from "../core/pace.js";
import { remembered } from "../core/session.js";

/**
 * @typedef {object} Deed
 * @property {number} id its event's
 * @property {"said" | "emitted" | "opened"} kind
 * @property {string} room
 * @property {string} agent
 * @property {string} text its words, its event's name or its task's goal
 * @property {string} time
 * @property {string} [task]
 */

const KEPT = 20;
/** An event does not hold its card's goal, so the card is read. In a flood of them, only the latest are. */
const [READS_MAX, READS_EVERY_MS] = [4, 1000];

/** The latest first. */
export const deeds = remembered(() => /** @type {Deed[]} */ ([]));

/** @param {(deed: Deed) => void} done told of each, of which there may be thousands a second @param {AbortSignal} signal */
export function followDeeds(done, signal) {
  const all = deeds();
  /** @param {Deed} deed */
  function add(deed) {
    all.splice(all.findLastIndex((it) => it.id > deed.id) + 1, 0, deed);
    all.splice(KEPT);
    done(deed);
  }
  /** @param {Api.AgentEvent} event */
  const heard = ({ id, type, room, agent, time, text, name }) =>
    add({ id, kind: type === "agent.said" ? "said" : "emitted", room, agent, time, text: text ?? name ?? "" });
  on("deed", heard, signal);

  /** @type {Api.FeedEvent[]} */
  let unread = [];
  /** @param {Api.FeedEvent} event */
  async function read({ id, room, time, task_id = "" }) {
    /** @type {Api.Task} */
    const task = await get(taskPath(task_id), {}, signal);
    if (!task.live_agent || task.parent) return;
    add({ id, kind: "opened", room, agent: task.live_agent, time, text: titleOf(task), task: task.id });
  }
  // A card that cannot be read is still on the board.
  const readSoon = refresher(
    () => Promise.all(unread.splice(0).map(read)),
    () => {},
    signal,
    READS_EVERY_MS,
  );
  /** @param {Api.FeedEvent} event */
  function noted(event) {
    if (event.type !== "task.created" || !event.live_agent) return;
    unread = [...unread, event].slice(-READS_MAX);
    readSoon();
  }
  on("event", noted, signal);
}
