// Turns a file that a person chose into text, or says why it cannot be.

/** A fault in what a person gave. Its words are `input.CAUSE` in the tables of strings. */
export class BadInput extends Error {
  /** @param {string} cause @param {Record<string, string | number>} [values] */
  constructor(cause, values = {}) {
    super(cause);
    this.values = values;
  }
}

/** Reads UTF-8, or UTF-16 with a byte-order mark. @param {Blob} file @param {number} limitMiB */
export async function readText(file, limitMiB) {
  if (file.size > limitMiB * 2 ** 20) throw new BadInput("large", { limit: limitMiB });
  const buffer = await file.arrayBuffer().catch(() => null);
  if (!buffer) throw new BadInput("unreadable");
  const bytes = new Uint8Array(buffer);
  const encoding = { 65534: "utf-16le", 65279: "utf-16be" }[bytes[0] * 256 + bytes[1]] ?? "utf-8";
  if (encoding === "utf-8" && bytes.subarray(0, 4096).includes(0)) throw new BadInput("binary");
  let text;
  try {
    text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    throw new BadInput("encoding");
  }
  if (!text.trim()) throw new BadInput("empty");
  return text;
}
