// The visitor's tasks that wait: for their answer to a question, or for the staff.

import { waitList } from "../../../board/waits.js";
import { list } from "../../../core/api.js";
import { on } from "../../../core/bus.js";
import { h, keyed, show } from "../../../core/dom.js";
import { refresher } from "../../../core/pace.js";
import { session } from "../../../core/session.js";
import { notice } from "../../../ui/states.js";
import { t } from "./words.js";

const LISTED_MAX = 10;

/** @param {Api.Wait} wait */
const isQuestion = (wait) => wait.kind === "question";

/** @param {AbortSignal} signal */
export function waitingTasks(signal) {
  const [questions, others] = [h("div", "stack"), h("div")];
  const sync = keyed(
    questions,
    (/** @type {Api.Task} */ it) => it.id,
    (_, life) => waitList(life),
    signal,
  );
  async function load() {
    /** @type {Api.Page<Api.Task>} */
    const { items } = await list("v1/tasks", { network: session.network, state: "waiting" }, LISTED_MAX, signal);
    sync(items.map((it) => ({ ...it, waiting: it.waiting.filter(isQuestion) })));
    const isWithStaff = items.some((it) => !it.waiting.every(isQuestion));
    show(others, isWithStaff, () => isWithStaff && notice("info", t("visit.waits")));
  }
  // After a failure they are read again with the next event, or when the connection is back.
  const refresh = refresher(load, () => {}, signal);
  on("event", (it) => it.type.startsWith("task.") && refresh(), signal);
  on(["task", "resync"], refresh, signal);
  return [questions, others];
}
