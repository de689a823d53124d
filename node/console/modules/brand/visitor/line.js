// One message, as a visitor sees it: without the console's tool calls, routing and cards.

import { h, show } from "../../../core/dom.js";
import { icon } from "../../../ui/icons.js";
import { markdown } from "../../../ui/markdown.js";
import { trouble } from "./trouble.js";
import { t } from "./words.js";

/** @typedef {import("../../../chat/transcript.js").Line} Line */

/** @param {Line} first @param {import("../../../chat/transcript.js").Transcript} chat @returns {Part<Line>} */
export function linePart({ role, content, author, outcome }, chat) {
  if (role === "user") {
    return { element: h("li", "line asked", author && h("small", "", t("chat.staff")), h("p", "", content)) };
  }
  const label = author ? t("chat.staff") : outcome && t("visit.update");
  const head = label && h("header", "", icon(author ? "person" : "info"), h("strong", "", label));
  const [words, foot] = [h("div", "words"), h("div")];
  const element = h("li", `line answered ${author ? "by-staff" : ""}`, head, words, foot);
  /** @param {Line} line */
  function update(line) {
    const { content, state, tools = [] } = line;
    const problem = chat.failure?.line === line ? chat.failure : null;
    const isWorking = state === "writing" && tools.some((it) => it.status === "started");
    element.ariaBusy = String(state === "writing");
    show(words, [content, state], () => (content ? markdown(content) : state === "writing" && h("i", "typing")));
    show(foot, [state, isWorking, !!problem], () => [
      isWorking && h("p", "hint", t("visit.working")),
      (state === "stopped" || state === "truncated") && h("p", "hint", t("chat.stopped")),
      state === "passed" && h("p", "hint", t("chat.passed")),
      problem && trouble(problem.error, problem.retry),
    ]);
  }
  return { element, update };
}
