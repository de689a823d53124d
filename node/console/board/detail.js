// Everything about one card: what it is for, how it stands, what it depends on, and how it got there.

import { agentName, sourceList } from "../chat/line.js";
import { hasCode, post, send } from "../core/api.js";
import { emit } from "../core/bus.js";
import { download, fill, h, show } from "../core/dom.js";
import { bytes, dateTime, number } from "../core/format.js";
import { t } from "../core/i18n.js";
import { fullNameOf } from "../core/places.js";
import { href } from "../core/router.js";
import { isAtLeast } from "../core/session.js";
import { ask } from "../ui/dialog.js";
import { markdown } from "../ui/markdown.js";
import { button, code, facts, folded, result, section, stateBadge } from "../ui/parts.js";
import { attempt, failedView, loading, notice, withCode } from "../ui/states.js";
import { standing } from "./column.js";
import { dependencyGraph } from "./graph.js";
import { journal } from "./journal.js";
import { isOpen, mayMove, taskPath, titleOf, watchTask } from "./tasks.js";
import { waterfall } from "./trace.js";
import { waitList } from "./waits.js";

/** It is fetched when it is opened, since it may be large. @param {string} id @param {{name: string, bytes: number}} artifact */
function artifactRow(id, { name, bytes: size }) {
  const body = h("div", "stack");
  const row = folded([h("span", "cut", name), h("small", "", bytes(size))], body);
  const load = async () => {
    const blob = await (await send("GET", taskPath(id, `artifacts/${encodeURIComponent(name)}`))).blob();
    fill(
      body,
      code(await blob.text()),
      h(
        "div",
        "",
        button(t("card.download"), () => download(name, blob), "small", "download"),
      ),
    );
  };
  row.addEventListener("toggle", () => row.open && attempt(body, body, load));
  return row;
}

/** @param {Api.Task} task */
function factsOf(task) {
  const { usage, budget, conversation_id: conversation } = task;
  /** @param {string} to @param {string} label */
  const link = (to, label) => (isAtLeast("member") ? h("a", { href: to }, label) : label);
  return facts([
    [t("place.room"), link(href("rooms", task.room), fullNameOf(task.room))],
    [t("chat.agent"), task.agent && agentName(task.agent)],
    [t("card.liveAgent"), task.live_agent],
    [t("card.workflow"), task.workflow],
    [t("card.for"), task.user],
    [t("card.tokens"), t("card.inOut", { input: usage.input_tokens, output: usage.output_tokens })],
    [t("card.budget"), budget && t("card.tokensOf", { tokens: budget.tokens })],
    [t("card.priority"), task.priority !== 0 && number(task.priority)],
    [t("card.deadline"), task.deadline && dateTime(task.deadline)],
    [t("card.created"), dateTime(task.created_at)],
    [t("card.node"), task.node],
    [
      t("card.origin"),
      task.parent
        ? h("a", { href: href("board", task.parent) }, t("card.parent"))
        : conversation && link(href("inbox", conversation), t("card.conversation")),
    ],
  ]);
}

/** @param {Api.Task} task */
function substance(task) {
  const { acceptance, artifacts, sources, input } = task;
  return [
    task.goal && titleOf(task) !== task.goal && section(t("card.goal"), markdown(task.goal)),
    task.result !== null && section(t("card.result"), h("div", "surface inset", result(task.result))),
    input !== null && section(t("card.input"), code(input)),
    acceptance.length > 0 &&
      section(t("card.criteria"), h("ul", "criteria", ...acceptance.map((it) => h("li", "", it)))),
    artifacts.length > 0 && section(t("card.artifacts"), ...artifacts.map((it) => artifactRow(task.id, it))),
    sources.length > 0 && section(t("card.sources"), sourceList(sources)),
  ];
}

/** @param {string} id @param {AbortSignal} signal */
export function taskDetail(id, signal) {
  const [title, state, actions, errors] = [h("h2", "goal"), h("div", "row grow"), h("div", "row"), h("div")];
  const [note, summary, body] = [h("div"), h("div"), h("div", "stack loose")];
  const [waits, graph, entries] = [waitList(signal), dependencyGraph(signal), journal(id, signal)];
  const trace = isAtLeast("member") ? waterfall(id, signal) : null;
  const head = h("div", "stack", h("div", "row wrap", state, actions), title, errors, note, waits.element, summary);
  const parts = [head, body, graph.element, entries.element, trace?.element];
  const element = h("article", { class: "stack loose task", tabindex: -1 }, loading(5));

  /** @param {string} verb */
  const act = async (verb) => emit("task", await post(taskPath(id, verb), {}));
  /** @param {Api.Task} task */
  function controls(task) {
    const isHeld = task.state === "queued" && !!standing(task);
    const mayRetry = isAtLeast("member") && (isHeld || task.state === "failed" || task.state === "cancelled");
    const options = { title: t("card.cancelTitle"), action: t("card.cancel"), danger: true, signal };
    return [
      mayRetry &&
        button(t(isHeld ? "card.runNow" : "card.retry"), () => attempt(actions, errors, () => act("retry")), "small"),
      isOpen(task.state) &&
        button(t("card.cancel"), () => ask(options, h("p", "", t("card.cancelText")), () => act("cancel")), "small"),
    ];
  }

  /** @param {Api.Task} task */
  async function seen(task) {
    const words = standing(task);
    show(title, task.goal, () => titleOf(task));
    show(state, task.state, () => [stateBadge(task.state), h("code", "cut muted", task.id)]);
    show(actions, [task.state, words], () => controls(task));
    show(note, words, () => words && notice(task.state === "failed" ? "failed" : "info", withCode(words)));
    show(summary, [task, fullNameOf(task.room)], () => factsOf(task));
    show(body, [task.goal, task.result, task.acceptance, task.artifacts, task.sources], () => substance(task));
    waits.update(task);
    if (!head.isConnected) fill(element, parts);
    await Promise.all([graph.update(task), entries.update(), trace?.update()]);
  }
  const failed = (/** @type {unknown} */ error) =>
    (!head.isConnected || hasCode(error, "not_found")) && fill(element, failedView(error, refresh));
  const refresh = watchTask(id, seen, failed, signal, mayMove);
  return element;
}
