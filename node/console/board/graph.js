// A card's dependencies as a graph: what it waits for on the left, and what waits for it on the right.

import { get, hasCode, list } from "../core/api.js";
import { on } from "../core/bus.js";
import { h, show, svg } from "../core/dom.js";
import { t } from "../core/i18n.js";
import { refresher } from "../core/pace.js";
import { href } from "../core/router.js";
import { section } from "../ui/parts.js";
import { isOpen, taskPath, titleOf } from "./tasks.js";

/** How far the graph reaches each way, and how many cards it holds. The rest is a click away. */
const [STEPS, CARDS_MAX] = [2, 24];
const [WIDTH, HEIGHT, GAP_X, GAP_Y] = [184, 62, 44, 12];

/** @param {Api.Task} task */
const needs = (task) => [...task.depends_on, ...task.delegates];

/** @param {Api.Task} centre @param {AbortSignal} signal */
async function neighbourhood(centre, signal) {
  const found = new Map([[centre.id, centre]]);
  let isCut = false;
  /** @template T @param {T[]} all */
  const withinRoom = (all) => {
    isCut ||= found.size + all.length > CARDS_MAX;
    return all.slice(0, CARDS_MAX - found.size);
  };
  /** @param {unknown} error A card may have been deleted, or be one that this key cannot see. */
  const unlessGone = (error) => (hasCode(error, "not_found") ? null : Promise.reject(error));
  /** @type {[Api.Task[], Api.Task[]]} */
  let [before, after] = [[centre], [centre]];
  for (let step = 0; step < STEPS; step++) {
    const ids = withinRoom([...new Set(before.flatMap(needs))].filter((id) => !found.has(id)));
    /** @type {(Api.Task | null)[]} */
    const needed = await Promise.all(ids.map((id) => get(taskPath(id), {}, signal).catch(unlessGone)));
    before = needed.filter((it) => it !== null);
    for (const task of before) found.set(task.id, task);
    /** @type {(Api.Page<Api.Task> | null)[]} */
    const pages = await Promise.all(
      after.map(({ id }) => list(taskPath(id, "dependents"), {}, CARDS_MAX, signal).catch(unlessGone)),
    );
    after = withinRoom(pages.flatMap((it) => it?.items ?? []).filter((it) => !found.has(it.id)));
    for (const task of after) found.set(task.id, task);
  }
  return { found, isCut };
}

/** Puts each card one column to the right of the last that it needs. @param {Map<string, Api.Task>} tasks */
function layOut(tasks) {
  /** @type {Map<string, number>} */
  const depths = new Map();
  /** @param {Api.Task} task @returns {number} */
  function depthOf(task) {
    if (!depths.has(task.id)) {
      depths.set(task.id, 0);
      depths.set(
        task.id,
        Math.max(
          -1,
          ...needs(task)
            .flatMap((id) => tasks.get(id) ?? [])
            .map(depthOf),
        ) + 1,
      );
    }
    return depths.get(task.id) ?? 0;
  }
  /** @type {Api.Task[][]} */
  const columns = [];
  for (const task of tasks.values()) columns[depthOf(task)] = [...(columns[depthOf(task)] ?? []), task];
  const rows = Math.max(...columns.map((it) => it.length));
  const spots = columns.flatMap((column, x) =>
    column.map((task, y) => ({ task, x: x * (WIDTH + GAP_X), y: (y + (rows - column.length) / 2) * (HEIGHT + GAP_Y) })),
  );
  return { spots, width: columns.length * (WIDTH + GAP_X) - GAP_X, height: rows * (HEIGHT + GAP_Y) - GAP_Y };
}

/** @param {Map<string, Api.Task>} tasks @param {string} centre */
function draw(tasks, centre) {
  const { spots, width, height } = layOut(tasks);
  const arrows = spots.flatMap((to) =>
    spots
      .filter((from) => needs(to.task).includes(from.task.id))
      .map((from) => {
        const [x1, y1, x2, y2] = [from.x + WIDTH, from.y + HEIGHT / 2, to.x - 2, to.y + HEIGHT / 2];
        return svg("path", { d: `M${x1} ${y1}C${x1 + 24} ${y1} ${x2 - 28} ${y2} ${x2} ${y2}m-5-4l5 4-5 4` });
      }),
  );
  const cards = spots.map(({ task, x, y }) => {
    const css = { left: `${x}px`, top: `${y}px`, width: `${WIDTH}px`, height: `${HEIGHT}px` };
    const props = {
      class: task.state,
      href: href("board", task.id),
      title: titleOf(task),
      css,
      "aria-current": task.id === centre,
    };
    return h("a", props, h("span", "cut", titleOf(task)), h("small", "row", h("i", "dot"), t(`state.${task.state}`)));
  });
  const css = { width: `${width}px`, height: `${height}px` };
  return h("div", { class: "graph", css }, svg("svg", { width, height, "aria-hidden": true }, arrows), cards);
}

/** @param {AbortSignal} signal */
export function dependencyGraph(signal) {
  const [picture, note] = [h("div", "scrolls"), h("p", "hint")];
  const element = Object.assign(section(t("card.dependencies"), picture, note), { hidden: true });
  /** @type {Api.Task | undefined} */
  let centre;
  /** @type {Api.Task[]} */
  let shown = [];
  async function load() {
    if (!centre) return;
    const [{ id }, { found, isCut }] = [centre, await neighbourhood(centre, signal)];
    shown = [...found.values()];
    element.hidden = shown.length < 2;
    note.textContent = isCut ? t("card.graphCut", { count: shown.length }) : "";
    show(
      picture,
      shown.map((it) => [it.id, it.state, it.goal]),
      () => draw(found, id),
    );
  }
  // The graph stays as it was, and is read again when the connection is back.
  const refresh = refresher(load, () => {}, signal, 1000);
  on("pulse", () => shown.length > 1 && shown.some((it) => isOpen(it.state)) && refresh(), signal);
  on("event", (event) => shown.some((it) => it.id === event.task_id) && refresh(), signal);
  /** @param {Api.Task} task */
  function update(task) {
    centre = task;
    refresh();
  }
  return { element, update };
}
