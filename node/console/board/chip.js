// A card in small, as a chat shows it. It follows its task, and what waits can be decided right there.

import { hasCode } from "../core/api.js";
import { h, show } from "../core/dom.js";
import { t } from "../core/i18n.js";
import { href } from "../core/router.js";
import { stateBadge } from "../ui/parts.js";
import { titleOf, watchTask } from "./tasks.js";
import { waitList } from "./waits.js";

/** @param {string} id @param {AbortSignal} signal @returns {Part<string>} */
export function taskChip(id, signal) {
  const [link, waits] = [
    h("a", { href: href("board", id) }, h("span", "muted", t("common.loading"))),
    waitList(signal),
  ];
  const life = new AbortController();
  /** @param {Api.Task} task */
  function seen(task) {
    show(link, [task.goal, task.state], () => [h("span", "clamp", titleOf(task)), stateBadge(task.state)]);
    waits.update(task);
  }
  /** @param {unknown} error */
  function failed(error) {
    if (!hasCode(error, "not_found")) return;
    show(link, null, () => h("span", "muted", t("card.gone")));
    life.abort();
  }
  watchTask(id, seen, failed, AbortSignal.any([signal, life.signal]));
  return { element: h("div", { class: "chip", tabindex: -1 }, link, waits.element) };
}
