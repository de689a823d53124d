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

/** @param {import("../../../chat/transcript.js").Transcript} chat @param {AbortSignal} signal */
export function waitingTasks(chat, signal) {
  const [questions, others] = [h("div", "stack"), h("div")];
  const sync = keyed(
    questions,
    (/** @type {Api.Task} */ it) => it.id,
    (_, life) => waitList(life),
    signal,
  );
  /** @type {Api.Wait[]} */
  let asked = [];
  /** A turn that stops to ask has the question as its reply, so it is not shown twice. */
  function markEcho() {
    const isEcho = asked.length === 1 && asked[0].detail.question === chat.lines.at(-1)?.content;
    questions.classList.toggle("echo", isEcho);
  }
  chat.watch(markEcho, signal);
  async function load() {
    /** @type {Api.Page<Api.Task>} */
    const { items } = await list("v1/tasks", { network: session.network, state: "waiting" }, LISTED_MAX, signal);
    sync(items.map((it) => ({ ...it, waiting: it.waiting.filter(isQuestion) })));
    asked = items.flatMap((it) => it.waiting).filter(isQuestion);
    markEcho();
    const isWithStaff = items.some((it) => !it.waiting.every(isQuestion));
    show(others, isWithStaff, () => isWithStaff && notice("info", t("visit.waits")));
  }
  // After a failure they are read again with the next event, or when the connection is back.
  const refresh = refresher(load, () => {}, signal);
  on("event", (it) => it.type.startsWith("task.") && refresh(), signal);
  on(["task", "resync"], refresh, signal);
  return [questions, others];
}
