// The network file, as the editor reads it from the node, sends it back and offers it for saving.

import { call, Problem, send } from "../core/api.js";
import { BadInput } from "../core/files.js";
import { isUnsafe, parseWithSources } from "../core/json.js";
import { networkPath } from "../core/session.js";

/** A network that is removed and made again counts its versions afresh, so only both together tell which it is. @typedef {{version: number, text: string}} Export */

/** The node cites lines of the file that it was sent, which nobody has seen. */
const LINE = /^line \d+: |; see line \d+/gm;
/** A position, as `JSON.stringify` spreads it over four lines. */
const POSITION = /\[\n\s+([-\d][^\s,]*),\n\s+([-\d][^\s,]*)\n\s*\]/g;

/** @returns {Promise<Export>} */
export async function fetchExport() {
  const response = await send("GET", networkPath());
  const text = await response.text().catch(() => null);
  if (text === null) throw new Problem({ code: "unreachable" });
  return { version: Number(response.headers.get("ETag")?.replace(/\D/g, "")), text };
}

/** A number that would be written back otherwise, such as one past 2^53, keeps its text. @param {Export} exported @returns {Api.NetworkFile} */
export function parse({ text }) {
  return parseWithSources(text, (value, source) => {
    if (source) return String(value) === source ? value : JSON.rawJSON?.(source);
    if (isUnsafe(value)) throw new BadInput("bigNumber");
    return value;
  });
}

/** @param {Api.NetworkFile} file */
export const indented = (file) => `${JSON.stringify(file, null, 2).replace(POSITION, "[$1, $2]")}\n`;

/**
 * @param {Api.NetworkFile} body
 * @param {import("../core/api.js").Query} query
 * @param {number} [version] the one that it must replace
 * @returns {Promise<Api.Applied>}
 */
export async function put(body, query, version) {
  try {
    /** @type {Api.Applied} */
    const outcome = await call("PUT", networkPath(), {
      body,
      query,
      headers: version ? { "If-Match": `"${version}"` } : {},
    });
    return { ...outcome, warnings: outcome.warnings.map((it) => it.replace(LINE, "")) };
  } catch (error) {
    if (error instanceof Problem) error.message = error.message.replace(LINE, "");
    throw error;
  }
}
