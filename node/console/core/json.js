// Reads JSON without rounding its integers past 2^53, which tools use as ids.

/** The fewest digits of such an integer. Most replies have none, and are parsed the fast way. */
const MANY_DIGITS = /(?<![.\d])\d{16}/;

/** @param {number} value */
export const isUnsafe = (value) => Math.abs(value) > Number.MAX_SAFE_INTEGER;

/**
 * Parses JSON, and passes each number through `revive`.
 * @param {string} text
 * @param {(value: number, source?: string) => unknown} revive is given a source only where `JSON.rawJSON` can write it
 */
export function parseWithSources(text, revive) {
  /** @param {string} _ @param {unknown} value @param {{source: string}} [context] */
  const each = (_, value, context) =>
    typeof value === "number" ? revive(value, JSON.rawJSON && context?.source) : value;
  return JSON.parse(text, each);
}

/** It counts as the nearest number, and is written with its own digits or, where they are lost, marked as rounded. */
class LongNumber extends Number {
  #source;

  /** @param {number} value @param {string} [source] */
  constructor(value, source) {
    super(value);
    this.#source = source;
  }

  toString() {
    return this.#source ?? `≈${this.valueOf()}`;
  }

  toJSON() {
    return this.#source ? JSON.rawJSON?.(this.#source) : this.toString();
  }
}

/** Parses what the node has sent. @param {string} text */
export function parseReply(text) {
  if (!MANY_DIGITS.test(text)) return JSON.parse(text);
  return parseWithSources(text, (value, source) => (isUnsafe(value) ? new LongNumber(value, source) : value));
}

/** Whether a parsed value is a JSON object. @param {unknown} value @returns {value is Record<string, unknown>} */
export const isRecord = (value) =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof LongNumber);
