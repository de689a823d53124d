// Carries news between modules. A subscription lasts as long as its signal, so a view that is left leaks nothing.

const bus = new EventTarget();

/**
 * @template {keyof Topics} Topic
 * @param {Topic | Topic[]} topics
 * @param {(news: Topics[Topic]) => unknown} listener
 * @param {AbortSignal} [signal]
 */
export function on(topics, listener, signal) {
  for (const topic of [topics].flat()) {
    bus.addEventListener(String(topic), (event) => listener(/** @type {CustomEvent} */ (event).detail), { signal });
  }
}

/** @template {keyof Topics} Topic @param {Topic} topic @param {Topics[Topic]} [news] */
export function emit(topic, news) {
  bus.dispatchEvent(new CustomEvent(topic, { detail: news }));
}
