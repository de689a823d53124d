// Reading a task, and staying told of it without a connection of its own.

import { get } from "../core/api.js";
import { on } from "../core/bus.js";
import { clip } from "../core/format.js";
import { refresher } from "../core/pace.js";

const TITLE_MAX = 240;

/** @param {string} id */
export const taskPath = (id, rest = "") => `v1/tasks/${encodeURIComponent(id)}${rest && `/${rest}`}`;

/** @param {Api.State} state */
export const isOpen = (state) => !["done", "failed", "cancelled"].includes(state);

/** A stopped card may be retried, which the feed does not report. @param {Api.State} state */
export const mayMove = (state) => state !== "done";

/** @param {Api.Task} task */
export const titleOf = (task) => clip(task.goal || task.workflow || task.id, TITLE_MAX);

/**
 * @param {string} id
 * @param {(task: Api.Task) => unknown} seen after each reading, changed or not
 * @param {(error: unknown) => void} failed
 * @param {AbortSignal} signal
 * @param {(state: Api.State) => boolean} [isPolled] the states in which it is read at each pulse too
 * @returns {() => void} reads it again
 */
export function watchTask(id, seen, failed, signal, isPolled = isOpen) {
  let polls = true;
  const load = async () => {
    /** @type {Api.Task} */
    const task = await get(taskPath(id), {}, signal);
    polls = isPolled(task.state);
    await seen(task);
  };
  const refresh = refresher(load, failed, signal);
  on("event", (event) => event.task_id === id && refresh(), signal);
  on("task", (task) => task.id === id && refresh(), signal);
  on("pulse", () => polls && refresh(), signal);
  on(["resync", "places"], refresh, signal);
  return refresh;
}
