// A card's trace as a waterfall: each span under its parent, with a bar for when it ran.

import { get, hasCode } from "../core/api.js";
import { fill, h, keyed, show } from "../core/dom.js";
import { duration } from "../core/format.js";
import { t } from "../core/i18n.js";
import { refresher } from "../core/pace.js";
import { facts, section } from "../ui/parts.js";
import { failure } from "../ui/states.js";
import { taskPath } from "./tasks.js";

/** @typedef {{span: Api.Span, depth: number, at: number, from: number, length: number}} Row `at` is in ms; `from` and `length` are shares of the width */

const ROWS_MAX = 300;
/** A card can wait for days between attempts of a few milliseconds, so a pause gets no more than this share. */
const PAUSE_SHARE = 0.08;

/** Date.parse drops what is finer than a millisecond. @param {Api.Span} span */
const startOf = ({ start }) => Date.parse(start.replace(/\.\d+/, "")) + Number(/\.\d+/.exec(start)?.[0] ?? 0) * 1000;

/** @param {Api.Span[]} spans */
function layOut(spans) {
  const timed = spans
    .map((span) => ({ span, start: startOf(span), from: 0, pauses: 0 }))
    .sort((a, b) => a.start - b.start);
  const first = timed[0].start;
  let [end, idle, pauses] = [first, 0, 0];
  for (const it of timed) {
    if (it.start > end) [idle, pauses] = [idle + it.start - end, pauses + 1];
    Object.assign(it, { from: it.start - first - idle, pauses });
    end = Math.max(end, it.start + it.span.duration_ms);
  }
  const busy = end - first - idle || 1;
  const pause = Math.min(idle / (pauses || 1), busy * PAUSE_SHARE);
  const whole = busy + pause * pauses;

  const ids = new Set(spans.map((it) => it.id));
  /** @type {Map<string | null, typeof timed>} */
  const children = new Map();
  for (const it of timed) {
    const parent = it.span.parent && ids.has(it.span.parent) ? it.span.parent : null;
    if (!children.get(parent)?.push(it)) children.set(parent, [it]);
  }
  /** @type {(parent: string | null, depth: number) => Row[]} */
  const under = (parent, depth) =>
    (children.get(parent) ?? []).flatMap(({ span, start, from, pauses }) => [
      { span, depth, at: start - first, from: (from + pause * pauses) / whole, length: span.duration_ms / whole },
      ...under(span.id, depth + 1),
    ]);
  return { rows: under(null, 0), busy, isShortened: pause * pauses < idle - 1 };
}

/** @param {Api.Span} span */
function toneOf({ name, status }) {
  if (status === "error") return "failed";
  return name.startsWith("chat ")
    ? "accent"
    : name.startsWith("execute_tool")
      ? "waiting"
      : name.startsWith("invoke_")
        ? "running"
        : "";
}

/** @returns {Part<Row>} */
function spanPart() {
  const [summary, body] = [h("summary"), h("div")];
  /** @param {Row} row */
  const update = (row) => {
    const { span, depth, at, from, length } = row;
    show(summary, row, () => [
      h("span", { class: "cut", title: span.name, css: { "--depth": Math.min(depth, 8) } }, span.name),
      h("span", "track", h("i", { class: toneOf(span), css: { left: `${from * 100}%`, width: `${length * 100}%` } })),
      h("small", "", span.status === "running" ? t("state.running") : duration(span.duration_ms)),
    ]);
    const attributes = Object.entries(span.attributes).map(
      ([name, value]) => /** @type {[string, string]} */ ([name, String(value)]),
    );
    show(body, [span.attributes, at], () =>
      facts([[t("card.node"), span.node], [t("trace.at"), duration(at)], ...attributes]),
    );
  };
  return { element: h("details", "span", summary, body), update };
}

/** @param {string} id @param {AbortSignal} signal */
export function waterfall(id, signal) {
  const [spans, note] = [h("div", "waterfall"), h("div", "hint")];
  const sync = keyed(spans, (/** @type {Row} */ it) => it.span.id, spanPart, signal);
  async function load() {
    /** @type {Api.Trace} */
    const trace = await get(taskPath(id, "trace"), {}, signal);
    if (!trace.spans.length) return fill(note, t("trace.none"));
    const { rows, busy, isShortened } = layOut(trace.spans);
    sync(rows.slice(0, ROWS_MAX));
    const remarks = [
      t("trace.summary", { count: rows.length, time: duration(busy) }),
      isShortened && t("trace.shortened"),
      (trace.truncated || rows.length > ROWS_MAX) && t("trace.cut"),
      trace.silent_nodes.length > 0 && t("trace.silent", { nodes: trace.silent_nodes.join(", ") }),
    ];
    fill(note, remarks.filter(Boolean).join(" "));
  }
  const failed = (/** @type {unknown} */ error) =>
    fill(note, hasCode(error, "not_found") ? t("trace.none") : failure(error, update));
  const update = refresher(load, failed, signal, 1000);
  return { element: section(t("card.trace"), spans, note), update };
}
