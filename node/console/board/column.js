// One column of the board. It holds one page of cards, so its cost does not depend on how many there are.

import { list } from "../core/api.js";
import { fill, h, keyed, show } from "../core/dom.js";
import { clip, compact, dateTime, tokensOf } from "../core/format.js";
import { t } from "../core/i18n.js";
import { refresher } from "../core/pace.js";
import { fullNameOf } from "../core/places.js";
import { href } from "../core/router.js";
import { markdown } from "../ui/markdown.js";
import { pager } from "../ui/pager.js";
import { ago, badge, stateBadge } from "../ui/parts.js";
import { failure, loading, withCode } from "../ui/states.js";
import { isOpen, mayMove, titleOf } from "./tasks.js";
import { waitList } from "./waits.js";

/** @typedef {{id: "waiting" | "queued" | "running" | "done" | "failed", states: Api.State[]}} Kind */
/** Where each state's list goes on. A state that is left out has no more. @typedef {Partial<Record<Api.State, string>>} Cursors */

const PAGE = 24;

/** The first words of a result, without their Markdown. @param {string} text */
const gist = (text) => markdown(clip(text, 200)).firstChild?.textContent ?? "";

/** The one line that says how a card stands. @param {Api.Task} task */
export function standing(task) {
  const held = [task.retry_at, task.not_before, task.wakes_at].find((it) => it && Date.parse(it) > Date.now());
  if (!isOpen(task.state)) return task.error ?? "";
  if (task.fault) return task.fault;
  if (held) return t("card.heldUntil", { time: dateTime(held) });
  if (task.state !== "blocked") return "";
  return t(task.delegates.length ? "card.awaitsDelegates" : "card.awaitsOthers");
}

/** @param {Api.Task} first @param {Kind} kind @param {AbortSignal} signal @returns {Part<Api.Task>} */
function card(first, kind, signal) {
  const [link, body, waits] = [h("a", { href: href("board", first.id) }), h("div", "card-body"), waitList(signal)];
  return {
    element: h("li", "card", link, body, waits.element),
    update(task) {
      const { state, priority, updated_at } = task;
      const outcome = typeof task.result === "string" ? gist(task.result) : "";
      const [note, room, tokens] = [clip(standing(task), 200) || outcome, fullNameOf(task.room), tokensOf(task.usage)];
      show(link, task.goal, () => h("span", "clamp", titleOf(task)));
      show(body, [note, room, tokens, state, priority, updated_at], () => [
        note && h("p", "clamp", withCode(note)),
        h("small", "cut", room, task.user && ` · ${task.user}`),
        h(
          "small",
          "row wrap",
          state !== kind.id && stateBadge(state),
          priority !== 0 && badge(t("card.priorityOf", { priority }), priority > 0 ? "accent" : ""),
          ago(updated_at),
          tokens > 0 && h("span", "last", t("card.tokensOf", { tokens: compact(tokens) })),
        ),
      ]);
      waits.update(task);
    },
  };
}

/**
 * @param {Kind} kind
 * @param {string} room the path that the board is narrowed to
 * @param {() => Api.Task[]} followed cards that the person has acted on, which lead the column that they end in
 * @param {AbortSignal} signal
 */
export function column(kind, room, followed, signal) {
  const [cards, status, count] = [h("ul", "cards"), h("div", "", loading(2)), h("span", "count")];
  const sync = keyed(
    cards,
    (/** @type {Api.Task} */ it) => it.id,
    (task, life) => card(task, kind, life),
    signal,
  );
  const holdsOpen = isOpen(kind.id);
  /** @type {ReturnType<typeof pager<Cursors>>} */
  const pages = pager(() => refresh());

  async function load() {
    const from = pages.cursor;
    const states = kind.states.filter((state) => !from || from[state]);
    const order = holdsOpen ? "oldest" : "newest";
    /** @type {Api.Page<Api.Task>[]} */
    const lists = await Promise.all(
      states.map((state) => list("v1/tasks", { room, state, order, cursor: from?.[state] }, PAGE, signal)),
    );
    if (from !== pages.cursor) return;
    const tasks = lists.flatMap((it) => it.items);
    if (!holdsOpen) tasks.sort((a, b) => Date.parse(b.updated_at) - Date.parse(a.updated_at));
    if (!holdsOpen && !from) tasks.unshift(...followed().filter((it) => kind.states.includes(it.state)));
    const more = states.map((state, at) => [state, lists[at].next]).filter(([, next]) => next);
    sync(tasks);
    pages.settle(more.length ? Object.fromEntries(more) : null, tasks.length);
    fill(status, !tasks.length && h("p", "vacant", t(`board.empty.${kind.id}`)));
  }
  // Cards that are already shown stay, and the connection's state says that they may be old.
  const refresh = refresher(
    load,
    (error) => cards.childElementCount || fill(status, failure(error, refresh)),
    signal,
    600,
  );

  const title = t(`board.${kind.id}`);
  const element = h(
    "section",
    { class: `column ${kind.id}`, "aria-label": title },
    h("h2", "", h("i", "dot"), title, count),
    h("div", { class: "scroller", tabindex: -1 }, cards, status, pages.element),
  );
  /** Whether its cards can change with no event of its own states. */
  const isRestless = () => holdsOpen || (mayMove(kind.id) && cards.childElementCount > 0);
  return { kind, element, count, holdsOpen, isRestless, refresh };
}
