// Reads server-sent events from a fetch, since EventSource cannot send a key.

import { Problem } from "./api.js";
import { parseReply } from "./json.js";

/** A node sends a comment every 15 s, so a stream that is silent for this long has died unnoticed. */
const SILENCE_MS = 45_000;

/**
 * Calls `heard` for each event until the stream ends or breaks. An `error` event is thrown as a Problem.
 * @template T
 * @param {Response} response
 * @param {(name: string, data: T) => void} heard
 */
export async function readEvents(response, heard) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  if (!reader) return;
  const hangUp = () => reader.cancel().catch(() => {});
  let [rest, name, data] = ["", "", ""];
  try {
    for (;;) {
      const watchdog = setTimeout(hangUp, SILENCE_MS);
      const chunk = await reader.read().catch(() => null);
      clearTimeout(watchdog);
      if (!chunk || chunk.done) return;
      const lines = (rest + chunk.value).split(/\r?\n/);
      rest = lines.pop() ?? "";
      for (const line of lines) {
        if (line.startsWith("event:")) name = line.slice(6).trim();
        else if (line.startsWith("data:")) data += line.slice(5);
        else if (!line && data) {
          if (name === "error") throw new Problem(JSON.parse(data));
          heard(name, parseReply(data));
          [name, data] = ["", ""];
        }
      }
    }
  } finally {
    hangUp();
  }
}
