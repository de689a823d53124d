// What a task needs a person for, with the means to decide it in place.

import { post } from "../core/api.js";
import { emit } from "../core/bus.js";
import { h, keyed } from "../core/dom.js";
import { BadInput } from "../core/files.js";
import { dateTime } from "../core/format.js";
import { t, term } from "../core/i18n.js";
import { isRecord } from "../core/json.js";
import { href } from "../core/router.js";
import { isAtLeast } from "../core/session.js";
import { spelledOut } from "../core/unseen.js";
import { draftBox } from "../ui/composer.js";
import { markdown } from "../ui/markdown.js";
import { button, result } from "../ui/parts.js";
import { attempt, toast } from "../ui/states.js";
import { taskPath } from "./tasks.js";

/** Whoever approves a call must be able to read all of it, so this is never cut short. @param {unknown} value */
function argumentsOf(value) {
  const exact = (/** @type {unknown} */ it) => spelledOut(typeof it === "string" ? it : JSON.stringify(it));
  if (!isRecord(value)) return value !== undefined && h("p", "arguments", exact(value));
  const rows = Object.entries(value).map(([name, it]) => [h("dt", "", exact(name)), h("dd", "", exact(it))]);
  return rows.length > 0 && h("dl", "arguments", rows);
}

/** @param {Api.Wait} wait @returns {Child} */
function describe({ kind, detail }) {
  const { tool, step, prompt, question, reason, by, expires, resets, task, budget, left, needed } = detail;
  const hint = (/** @type {Child} */ words) => words && h("p", "hint", words);
  return [
    h("p", "wait-title", term("wait", kind), (tool ?? step) && h("code", "", tool ?? step)),
    // A prompt quotes a workflow's input, parts of which Markdown would hide.
    prompt && h("p", "wait-prompt", spelledOut(prompt)),
    question && markdown(question),
    tool && argumentsOf(detail.arguments),
    kind === "unknown_outcome" && hint(t("wait.unknownText")),
    kind === "budget" && h("p", "", t("wait.budgetText", { budget, left, needed })),
    kind === "dependency" && h("a", { href: href("board", task) }, t("wait.openDependency")),
    kind === "review" && h("div", "excerpt", result(detail.result)),
    hint(reason),
    hint(!!by?.length && t("wait.by", { audience: by.join(", ") })),
    hint(expires && t("wait.expires", { time: dateTime(expires) })),
    hint(resets && t("wait.resets", { time: dateTime(resets) })),
  ];
}

/** @param {string} taskId @param {Api.Wait} wait */
function waitForm(taskId, wait) {
  const isQuestion = wait.kind === "question";
  const [buttons, errors] = [h("div", "row wrap"), h("div")];
  const element = h("div", "wait", describe(wait));
  if (!isQuestion && !isAtLeast("member")) {
    element.append(h("p", "hint", t("wait.forStaff")));
    return element;
  }
  const label = t(
    isQuestion ? "wait.answerLabel" : wait.actions.includes("answer") ? "wait.resultLabel" : "wait.noteLabel",
  );
  const { box, clear } = draftBox(`${taskId}/${wait.id}`, label, isQuestion ? () => decide("answer") : undefined);

  /** @param {Api.Action} action */
  function decide(action) {
    return attempt(buttons, errors, async () => {
      const text = box.value.trim() || undefined;
      if (action === "answer" && !text) {
        box.focus();
        throw new BadInput("answer");
      }
      emit("task", await post(taskPath(taskId, "decisions"), { id: wait.id, action, text }));
      clear();
      toast(t(`decided.${action}`));
    });
  }

  for (const [at, action] of wait.actions.entries()) {
    const words = term(`action.${wait.kind}`, action, {}, term("action", action));
    // Sending a call again may do it twice, so no choice is urged there.
    buttons.append(
      button(words, () => decide(action), at === 0 && wait.kind !== "unknown_outcome" ? "small primary" : "small"),
    );
  }
  if (wait.kind !== "budget") element.append(box);
  element.append(errors, buttons);
  return element;
}

/** A wait's form is made once, so what is typed in it survives every update. @param {AbortSignal} signal */
export function waitList(signal) {
  const element = h("div", "waits");
  let taskId = "";
  const sync = keyed(
    element,
    (/** @type {Api.Wait} */ it) => it.id,
    (wait) => ({ element: waitForm(taskId, wait) }),
    signal,
  );
  /** @param {Api.Task} task */
  function update(task) {
    taskId = task.id;
    sync(task.waiting);
  }
  return { element, update };
}
