// Timing: pauses, work that must not pile up, and work that replaces its forerunner.

/** Ends early if the signal does. @param {number} ms @param {AbortSignal} [signal] @returns {Promise<void>} */
export function pause(ms, signal) {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, signal?.aborted ? 0 : ms);
    signal?.addEventListener("abort", end);
  });
}

/**
 * Runs `load` at once, and again on request. Requests that come while it runs or rests become one later run, so a
 * flood of events costs a bounded number of reads, and the last is never lost.
 * @param {() => Promise<unknown>} load
 * @param {(error: unknown) => void} failed
 * @param {AbortSignal} signal
 * @returns {() => void}
 */
export function refresher(load, failed, signal, restMs = 300) {
  let [busy, wanted] = [false, false];
  async function request() {
    wanted = true;
    if (busy) return;
    busy = true;
    // The caller finishes setting itself up first.
    await undefined;
    while (wanted && !signal.aborted) {
      wanted = false;
      await load().catch((error) => signal.aborted || failed(error));
      await pause(restMs, signal);
    }
    busy = false;
  }
  request();
  return request;
}

/**
 * Gives signals of which only the latest lives: each call ends the one before.
 * @param {AbortSignal} [parent] ends them all
 */
export function succession(parent) {
  let current = new AbortController();
  parent?.addEventListener("abort", () => current.abort());
  return () => {
    current.abort();
    current = new AbortController();
    if (parent?.aborted) current.abort();
    return current.signal;
  };
}
