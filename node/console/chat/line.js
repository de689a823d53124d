// One message of a chat or of the inbox: who spoke, the tools they used, their words, sources and cards.

import { taskChip } from "../board/chip.js";
import { h, keyed, show } from "../core/dom.js";
import { t, term } from "../core/i18n.js";
import { fullNameOf } from "../core/places.js";
import { href } from "../core/router.js";
import { icon } from "../ui/icons.js";
import { markdown } from "../ui/markdown.js";
import { ago, badge, folded } from "../ui/parts.js";
import { failure } from "../ui/states.js";
import { reasonText } from "./reasons.js";

/** @typedef {import("./transcript.js").Line} Line */

/** Each card that is shown is also watched. */
const CARDS_MAX = 12;
/** @type {Record<string, string | undefined>} */
const TOOL_TONES = { started: "running", ok: "done" };

/** @param {string} agent */
export const agentName = (agent) => term("agent", agent);

/** @param {Api.Source[]} sources */
export function sourceList(sources) {
  const names = new Set(
    sources.map(({ title, heading }) => (heading && heading !== title ? `${title} › ${heading}` : title)),
  );
  return h("ul", "sources", ...[...names].map((name) => h("li", "", icon("file"), name)));
}

/** @param {Line} line */
function speaker({ author, agent, room, outcome, state, time }) {
  if (state === "passed") return null;
  const name = author ? t("chat.staff") : agentName(agent ?? "assistant");
  const where = room && h("span", { class: "cut", title: room }, fullNameOf(room));
  return [
    icon(author ? "person" : "agent"),
    h("strong", "", name),
    where,
    time && !room && ago(time),
    outcome && badge(t(`chat.ended.${outcome === "done" ? "done" : "other"}`), outcome),
  ];
}

/** @param {Api.ToolCall} call */
function toolBadge({ name, status }) {
  return badge([h("code", "", name), term("tool", status)], TOOL_TONES[status] ?? "failed", "tool");
}

/** @param {Line} line */
function footnotes({ sources = [], note, reason, state }) {
  return [
    (state === "stopped" || state === "truncated" || state === "passed") && h("p", "hint", t(`chat.${state}`)),
    note && h("p", { class: "hint", lang: "en" }, note),
    sources.length > 0 && folded(t("chat.sources", { count: sources.length }), sourceList(sources)),
    reason && state !== "writing" && state !== "passed" && folded(t("chat.why"), h("p", "hint", reasonText(reason))),
  ];
}

/**
 * @param {Line} first
 * @param {AbortSignal} signal
 * @param {() => {line: Line, error: unknown, retry: () => void} | null} [failed] the turn that has failed, if any
 * @returns {Part<Line>}
 */
export function linePart(first, signal, failed) {
  if (first.role === "user") {
    const by = first.author && h("small", "", t("chat.staff"));
    return {
      element: h(
        "li",
        `line asked ${first.opens ? "opens" : ""}`,
        by,
        h("p", "", first.content),
        first.time && h("small", "", ago(first.time)),
      ),
    };
  }
  const [head, tools, words] = [h("header"), h("div", "row wrap"), h("div", "words")];
  const [cards, more, foot] = [h("div", "chips"), h("div"), h("div", "footnotes")];
  const syncCards = keyed(cards, (/** @type {string} */ id) => id, taskChip, signal);
  const element = h("li", `line answered ${first.author ? "by-staff" : ""}`, head, tools, words, cards, more, foot);
  return {
    element,
    update(line) {
      const { content, state, tasks = [] } = line;
      const [problem, hidden] = [failed?.()?.line === line ? failed() : null, tasks.length - CARDS_MAX];
      element.ariaBusy = String(state === "writing");
      show(head, [line.room && fullNameOf(line.room), line.agent, state === "passed"], () => speaker(line));
      show(tools, line.tools, () => line.tools?.map(toolBadge));
      show(words, [content, state], () => (content ? markdown(content) : state === "writing" && h("i", "typing")));
      syncCards(tasks.slice(0, CARDS_MAX));
      show(more, [hidden, !!problem], () => [
        hidden > 0 && h("a", { href: href("board") }, t("common.more", { count: hidden })),
        problem && failure(problem.error, problem.retry),
      ]);
      show(foot, [line.sources, line.note, line.reason, state], () => footnotes(line));
    },
  };
}
