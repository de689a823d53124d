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

/** @param {Api.Task} task */
export const titleOf = (task) => clip(task.goal || task.workflow || task.id, TITLE_MAX);

/**
 * @param {string} id
 * @param {(task: Api.Task) => unknown} seen after each reading, changed or not
 * @param {(error: unknown) => void} failed
 * @param {AbortSignal} signal
 * @returns {() => void} reads it again
 */
export function watchTask(id, seen, failed, signal) {
  let open = true;
  const load = async () => {
    /** @type {Api.Task} */
    const task = await get(taskPath(id), {}, signal);
    open = isOpen(task.state);
    await seen(task);
  };
  const refresh = refresher(load, failed, signal);
  on("event", (event) => event.task_id === id && refresh(), signal);
  on("task", (task) => task.id === id && refresh(), signal);
  on("pulse", () => open && refresh(), signal);
  on(["resync", "places"], refresh, signal);
  return refresh;
}
