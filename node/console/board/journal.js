// A card's journal as a timeline. A journal only grows, so entries are added and never drawn again.

import { agentName } from "../chat/line.js";
import { list } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { clock, dateTime, tokensOf } from "../core/format.js";
import { t, term } from "../core/i18n.js";
import { refresher } from "../core/pace.js";
import { href } from "../core/router.js";
import { session } from "../core/session.js";
import { markdown } from "../ui/markdown.js";
import { button, code, folded, section } from "../ui/parts.js";
import { failure } from "../ui/states.js";
import { taskPath } from "./tasks.js";

const BATCH = 100;

/** @param {Child} label @param {unknown} value A guest is not shown arguments or results. */
const payload = (label, value) => (value === null || value === undefined ? null : folded(label, code(value)));

/** @param {Api.Entry} entry @returns {[title: Child, tone?: string, body?: Child]} */
function tell(entry) {
  const { type, outcome, state, by, text } = entry;
  const name = (entry.step ?? entry.tool) && h("code", "", entry.step ?? entry.tool);
  const reason = (entry.reason ?? entry.error) && h("p", "muted", entry.reason ?? entry.error);
  const title = term("journal", type);
  const who = by && h("small", "", by.user ?? (by.key === session.me?.id ? t("inbox.you") : by.key));
  switch (type) {
    case "reply": {
      const calls = entry.calls?.map((call) => {
        const label = [t("journal.calls"), h("code", "", call.tool)];
        return payload(label, call.arguments) ?? h("p", "row muted", label);
      });
      const tokens = entry.usage && h("small", "", t("card.tokensOf", { tokens: tokensOf(entry.usage) }));
      return [[agentName(entry.agent ?? ""), tokens], "accent", [text && markdown(text), calls]];
    }
    case "call_ended":
      return [
        [name, term("tool", outcome ?? "")],
        outcome === "ok" ? "done" : "failed",
        payload(t("card.result"), entry.result),
      ];
    case "step":
      return [[title, name], "", payload(t("card.input"), entry.arguments)];
    case "delegated":
      return [title, "", h("a", { href: href("board", entry.task) }, t("journal.openDelegate"))];
    case "postponed":
      return [[title, name], "", entry.until && h("p", "muted", t("card.heldUntil", { time: dateTime(entry.until) }))];
    case "verdict":
      return [t(entry.accepted ? "journal.accepted" : "journal.refused"), entry.accepted ? "done" : "failed", reason];
    case "asked": {
      const { question, prompt, tool } = entry.wait?.detail ?? {};
      return [
        [term("wait", entry.wait?.kind ?? ""), tool && h("code", "", tool)],
        "waiting",
        h("p", "muted", question ?? prompt),
      ];
    }
    case "decided":
      return [[term("decided", entry.action ?? ""), who], "waiting", text && h("p", "muted", text)];
    case "ended":
      return [[term("state", state ?? ""), who], state, reason];
    default:
      return [[title, name, who], ["fault", "halted", "repair"].includes(type) ? "failed" : "", reason];
  }
}

/** @param {Api.Entry} entry */
function item(entry) {
  const [title, tone = "", body] = tell(entry);
  const time = h("time", { datetime: entry.time, title: dateTime(entry.time) }, clock(entry.time));
  return h("li", tone, h("i", "dot"), h("header", "", h("strong", "row wrap", title), time), body);
}

/** @param {string} id @param {AbortSignal} signal */
export function journal(id, signal) {
  const [entries, foot] = [h("ol", "timeline"), h("div")];
  let wanted = BATCH;
  /** @type {number | undefined} */
  let cursor;
  const more = button(t("common.showMore"), () => {
    wanted += BATCH;
    update();
  });
  async function load() {
    if (entries.childElementCount >= wanted) return fill(foot, more);
    /** @type {Api.Page<Api.Entry>} */
    const { items, next } = await list(taskPath(id, "journal"), { cursor }, wanted - entries.childElementCount, signal);
    entries.append(...items.map(item));
    cursor = items.at(-1)?.index ?? cursor;
    fill(foot, cursor === undefined ? h("p", "muted", t("journal.empty")) : next && more);
  }
  const update = refresher(load, (error) => fill(foot, failure(error, update)), signal);
  return { element: section(t("card.journal"), entries, foot), update };
}
