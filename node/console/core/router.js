// Addresses are `#/VIEW/REST?QUERY`, so that the node serves one page and a proxy's prefix does not matter.

import { encodePath } from "./api.js";

/** @returns {Address} */
export function address() {
  const [path, query] = location.hash.replace(/^#\/?/, "").split("?");
  const [view, ...segments] = path.split("/");
  let rest;
  try {
    rest = decodeURIComponent(segments.join("/"));
  } catch {
    rest = "";
  }
  // The rest goes into API paths, where dots alone would lead to another route.
  return { view, rest: /(^|\/)\.+(\/|$)/.test(rest) ? "" : rest, query: new URLSearchParams(query) };
}

/** @param {string} view @param {string} [rest] @param {Record<string, string>} [query] */
export function href(view, rest = "", query = {}) {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return `#/${view}${rest && `/${encodePath(rest)}`}${search && `?${search}`}`;
}

/** @param {string} to */
export function go(to) {
  location.hash = to;
}

/** Changes the address without a step in the history, and without telling the views. @param {string} to */
export function rewrite(to) {
  history.replaceState(null, "", to);
}
