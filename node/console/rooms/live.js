// A room's live side: the agents that tick in it, who is there now, and the signals that reach it.

import { get } from "../core/api.js";
import { on } from "../core/bus.js";
import { h, show } from "../core/dom.js";
import { clip } from "../core/format.js";
import { t, term } from "../core/i18n.js";
import { refresher } from "../core/pace.js";
import { networkPath } from "../core/session.js";
import { mark, stay, valueText } from "../live/words.js";
import { badge, facts } from "../ui/parts.js";
import { failure, loading } from "../ui/states.js";

const [LISTED_MAX, VALUE_MAX] = [20, 200];

/** @param {Api.LiveAgent} agent */
export function liveAgentCard({ name, hz, brain, intents, capabilities }) {
  const pace = t("room.brain", { brain: term("brain", brain), hz });
  return h(
    "div",
    "agent",
    h("div", "row wrap", h("h4", "grow", name), h("small", "", pace)),
    h("div", "row wrap", h("small", "", t("room.intents")), ...intents.map((it) => badge(it, "accent"))),
    h("div", "row wrap", ...capabilities.map((it) => h("code", "", it))),
  );
}

/**
 * A panel of something that the feed does not report, and that is read again at each tick.
 * @template T
 * @param {() => Promise<T>} read
 * @param {(data: T) => Child} render
 * @param {AbortSignal} signal
 * @returns {Part<Api.Room>}
 */
function polled(read, render, signal) {
  const element = h("div", "stack", loading(1));
  const load = () => read().then((data) => show(element, data, () => render(data)));
  const failed = (/** @type {unknown} */ error) => show(element, String(error), () => failure(error));
  on(["tick", "resync"], refresher(load, failed, signal), signal);
  return { element };
}

/** @param {Api.Entity} info */
function entityRow(info) {
  const attributes = Object.entries(info.attributes).map(([name, value]) => `${name}: ${valueText(value)}`);
  return h(
    "li",
    "row",
    mark(info),
    h("span", "cut", info.entity),
    h("small", "cut grow", clip(attributes.join(", "), VALUE_MAX)),
    h("small", "", stay(info)),
  );
}

/** @param {Api.Room} room @param {AbortSignal} signal */
export function presencePanel({ path }, signal) {
  /** @param {Api.Page<Api.Entity>} page */
  const render = ({ items, next }) => [
    items.length ? h("ul", "present", items.map(entityRow)) : h("p", "muted", t("room.nobody")),
    next && h("p", "hint", t("room.crowded", { count: items.length })),
  ];
  return polled(() => get(networkPath("entities"), { room: path, limit: LISTED_MAX }, signal), render, signal);
}

/** @param {Api.Room} room @param {AbortSignal} signal */
export function signalsPanel({ path }, signal) {
  /** @param {{signals: Record<string, unknown>}} reply */
  function render({ signals }) {
    const all = Object.entries(signals);
    if (!all.length) return h("p", "muted", t("room.noSignals"));
    return facts(all.map(([name, value]) => [name, clip(valueText(value), VALUE_MAX) || '""']));
  }
  return polled(() => get("v1/signals", { room: path }, signal), render, signal);
}
