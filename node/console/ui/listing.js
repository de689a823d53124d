// A list that is read a page at a time, with its loading, empty and error states.

import { fill, h, keyed } from "../core/dom.js";
import { refresher } from "../core/pace.js";
import { pager } from "./pager.js";
import { failure, loading } from "./states.js";

/**
 * @template {{id: string}} T
 * @param {object} options
 * @param {string} options.kind the list's class
 * @param {(cursor: string | undefined) => Promise<Api.Page<T>>} options.read
 * @param {(item: T, signal: AbortSignal) => Part<T>} options.row
 * @param {() => string} [options.vacant] what is said if it is empty
 * @param {AbortSignal} signal
 */
export function listing({ kind, read, row, vacant }, signal) {
  const [rows, status] = [h("ul", kind), h("div", "", loading(1))];
  const sync = keyed(rows, (/** @type {T} */ it) => it.id, row, signal);
  /** Counts what has been asked for, so that a late reply for another page is dropped. */
  let asked = 0;
  /** @type {ReturnType<typeof pager<string>>} */
  const pages = pager(() => {
    asked++;
    refresh();
  });
  async function load() {
    const mine = asked;
    const { items, next } = await read(pages.cursor);
    if (mine !== asked) return;
    sync(items);
    pages.settle(next, items.length);
    fill(status, !items.length && !next && vacant && h("p", "vacant", vacant()));
  }
  const refresh = refresher(load, (error) => fill(status, failure(error, refresh)), signal);
  return { element: h("div", { tabindex: -1 }, rows, status, pages.element), refresh, reset: pages.reset };
}
