// The board: live columns of cards, with what waits for a person first.

import { on } from "../core/bus.js";
import { fill, h, show } from "../core/dom.js";
import { number } from "../core/format.js";
import { t } from "../core/i18n.js";
import { activity } from "../core/live.js";
import { succession } from "../core/pace.js";
import { fullNameOf } from "../core/places.js";
import { address, go, href } from "../core/router.js";
import { isAtLeast, isWithin, session } from "../core/session.js";
import { openDialog } from "../ui/dialog.js";
import { icon } from "../ui/icons.js";
import { linkButton, segmented } from "../ui/parts.js";
import { placePicker } from "../ui/picker.js";
import { column } from "./column.js";
import { taskDetail } from "./detail.js";
import { mayMove, watchTask } from "./tasks.js";

/** @type {import("./column.js").Kind[]} */
const KINDS = [
  { id: "waiting", states: ["waiting"] },
  { id: "queued", states: ["queued", "blocked"] },
  { id: "running", states: ["running"] },
  { id: "done", states: ["done"] },
  { id: "failed", states: ["failed", "cancelled"] },
];
const FOLLOWED_MAX = 5;

/** @param {string} room @param {AbortSignal} signal */
function columnsOf(room, signal) {
  /** @type {Map<string, {task: Api.Task, life: AbortController}>} */
  const followed = new Map();
  const latest = () => [...followed.values()].map((it) => it.task).reverse();
  const columns = KINDS.map((kind) => column(kind, room, latest, signal));
  /** @param {(it: (typeof columns)[0]) => boolean} [which] */
  const refresh = (which = () => true) => {
    for (const it of columns.filter(which)) it.refresh();
  };

  // The API lists ended cards by when they were made, so an old one that was just approved would drop out of sight.
  /** @param {Api.Task} task */
  function follow(task) {
    refresh();
    if (followed.has(task.id) || !isWithin(task.room, room)) return;
    const entry = { task, life: new AbortController() };
    followed.set(task.id, entry);
    /** @param {Api.Task} now */
    const seen = (now) => {
      if (now.state !== entry.task.state) refresh();
      entry.task = now;
    };
    watchTask(task.id, seen, () => followed.delete(task.id), AbortSignal.any([signal, entry.life.signal]), mayMove);
    for (const [id, { life }] of [...followed].slice(0, -FOLLOWED_MAX)) {
      life.abort();
      followed.delete(id);
    }
  }

  function recount() {
    const rooms = activity?.rooms.filter((it) => isWithin(it.path, room)) ?? [];
    for (const { kind, count, holdsOpen } of columns) {
      const states = /** @type {(keyof Api.Counts)[]} */ (holdsOpen ? kind.states : []);
      const sum = states.reduce((all, state) => rooms.reduce((more, it) => more + it[state], all), 0);
      count.textContent = sum ? number(sum) : "";
    }
  }

  on("task", follow, signal);
  on(
    "event",
    (event) =>
      event.task_id &&
      isWithin(event.room, room) &&
      refresh((it) => it.isRestless() || it.kind.states.some((state) => event.type === `task.${state}`)),
    signal,
  );
  on("pulse", () => refresh((it) => it.isRestless()), signal);
  on(["resync", "places"], () => refresh(), signal);
  on("activity", recount, signal);
  recount();
  return columns.map((it) => it.element);
}

/** @param {AbortSignal} signal @returns {Mounted} */
export function boardView(signal) {
  const [columns, filter] = [h("div", { class: "columns", "data-shown": KINDS[0].id }), h("div", "board-filter")];
  const [nextColumns, nextDetail] = [succession(signal), succession(signal)];
  /** @type {string | undefined} */
  let room;
  const picker = placePicker(t("board.filter"), ({ path }) => go(href("board", "", { room: path })), signal);
  function renderFilter() {
    const name = room && fullNameOf(room);
    const props = { class: "button chosen", href: href("board"), title: t("board.unfilter") };
    show(filter, name, () => (name ? h("a", props, h("span", "cut", name), icon("close")) : picker.element));
  }
  on("places", renderFilter, signal);

  const names = KINDS.map(
    ({ id }) => /** @type {[string, string]} */ ([id, t(id === "waiting" ? "state.waiting" : `board.${id}`)]),
  );
  const tabs = segmented(t("board.column"), names, KINDS[0].id, (id) => {
    columns.dataset.shown = id;
  });
  const captain =
    isAtLeast("member") && linkButton(t("board.captain"), href("map", "", { agent: "captain" }), "agent", "primary");
  const element = h(
    "div",
    "board",
    h("header", "page-head", h("h1", "", t("nav.board")), filter, captain),
    tabs,
    columns,
  );

  return {
    element,
    go({ rest, query }) {
      // A card opens over the board as it stands.
      const wanted = rest && room !== undefined ? room : (query.get("room") ?? "");
      if (wanted !== room) {
        room = wanted;
        fill(columns, columnsOf(room || session.network, nextColumns()));
        renderFilter();
      }
      const life = nextDetail();
      if (!rest) return;
      const dialog = openDialog({ title: t("card.title"), kind: "drawer", signal: life }, taskDetail(rest, life));
      dialog.addEventListener("close", () => {
        if (!life.aborted && address().rest === rest) go(href("board", "", { room: room ?? "" }));
      });
    },
  };
}
