// Builds and updates DOM nodes. Strings always become text nodes, so nothing that is shown can become markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Props | string} [props] a string is the class
 * @param {...Child} children
 */
export function h(tag, props, ...children) {
  return dress(document.createElement(tag), props, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Props | string} [props]
 * @param {...Child} children
 */
export function svg(tag, props, ...children) {
  return dress(document.createElementNS("http://www.w3.org/2000/svg", tag), props, children);
}

/**
 * @template {HTMLElement | SVGElement} E
 * @param {E} element
 * @param {Props | string | undefined} props
 * @param {Child[]} children
 */
function dress(element, props, children) {
  /** @type {Props} */
  const { css, ...rest } = typeof props === "string" ? { class: props } : (props ?? {});
  for (const [name, value] of Object.entries(css ?? {})) element.style.setProperty(name, String(value));
  for (const [name, value] of Object.entries(rest)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
    else if (value === undefined || value === null || value === "") continue;
    else if (name.startsWith("aria-")) element.setAttribute(name, String(value));
    else if (value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const node of nodes(children)) element.append(node);
  return element;
}

/** @type {(child: Child) => (Node | string)[]} */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (child === false || child === null || child === undefined || child === "") return [];
  return [child instanceof Node ? child : String(child)];
}

const FOCUSABLE = "a[href], button, input, select, textarea, summary, [tabindex]";

/**
 * Replaces an element's children. If one had the focus, whatever takes its place gets it.
 * @param {Element} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  const active = document.activeElement;
  const place = active && element.contains(active) ? [...element.querySelectorAll(FOCUSABLE)].indexOf(active) : -1;
  element.replaceChildren(...nodes(children));
  if (place < 0) return;
  const heirs = [...element.querySelectorAll(FOCUSABLE)];
  const heir = active?.isConnected ? active : (heirs[place] ?? heirs.at(-1));
  if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
}

/** @type {WeakMap<Element, string>} */
const shown = new WeakMap();

/**
 * Fills an element only if `data` differs from the last time, which keeps selections and open sections.
 * @param {Element} element
 * @param {unknown} data all that `render` depends on
 * @param {() => Child} render
 */
export function show(element, data, render) {
  const signature = JSON.stringify(data ?? null);
  if (shown.get(element) === signature) return;
  shown.set(element, signature);
  fill(element, render());
}

/**
 * Keeps `parent`'s children in step with a list. An item's element is made once, and never moved while it has the focus.
 * @template T
 * @param {Element} parent
 * @param {(item: T) => string | number} keyOf
 * @param {(item: T, signal: AbortSignal) => Part<T>} make its signal ends when the item leaves, or `signal` does
 * @param {AbortSignal} signal
 * @returns {(items: T[]) => void}
 */
export function keyed(parent, keyOf, make, signal) {
  /** @type {Map<string | number, Part<T> & {life: AbortController}>} */
  const parts = new Map();
  /** @param {T[]} items */
  function sync(items) {
    const wanted = new Map(items.map((item) => [keyOf(item), item]));
    for (const [key, part] of parts) {
      if (wanted.has(key)) continue;
      if (part.element.contains(document.activeElement)) {
        const home = parent.closest("[tabindex]");
        if (home instanceof HTMLElement) home.focus({ preventScroll: true });
      }
      part.life.abort();
      part.element.remove();
      parts.delete(key);
    }
    let next = parent.firstElementChild;
    for (const [key, item] of signal.aborted ? [] : wanted) {
      let part = parts.get(key);
      if (!part) {
        const life = new AbortController();
        part = { ...make(item, life.signal), life };
        parts.set(key, part);
      }
      part.update?.(item);
      const { element } = part;
      if (element === next || element.contains(document.activeElement)) next = element.nextElementSibling;
      else parent.insertBefore(element, next);
    }
  }
  signal.addEventListener("abort", () => {
    for (const part of parts.values()) part.life.abort();
  });
  return sync;
}

/**
 * Keeps a log scrolled to its end as it grows, unless its reader has scrolled back.
 * @param {HTMLElement} scroller
 * @param {HTMLElement} content
 * @param {AbortSignal} signal
 * @returns {() => void} goes to the end in any case
 */
export function followEnd(scroller, content, signal) {
  let [following, top] = [true, 0];
  const toEnd = () => {
    following = true;
    scroller.scrollTop = scroller.scrollHeight;
    top = scroller.scrollTop;
  };
  scroller.addEventListener("scroll", () => {
    if (scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 24) following = true;
    else if (scroller.scrollTop < top) following = false;
    top = scroller.scrollTop;
  });
  const observer = new ResizeObserver(() => following && toEnd());
  observer.observe(content);
  observer.observe(scroller);
  signal.addEventListener("abort", () => observer.disconnect());
  return toEnd;
}

let ids = 0;
export const newId = () => `e${++ids}`;

/** Loads a module's style sheet. @param {URL} url */
export const addStyles = (url) => document.head.append(h("link", { rel: "stylesheet", href: url.href }));

/** Saves a file to the person's disk. @param {string} name @param {Blob} blob */
export function download(name, blob) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
