// One room's page. Its panels stand in one table, after those of the modules that are on there.

import { agentName } from "../chat/line.js";
import { encodePath, get, hasCode } from "../core/api.js";
import { on } from "../core/bus.js";
import { fill, h, keyed, show } from "../core/dom.js";
import { clip, dateTime } from "../core/format.js";
import { t } from "../core/i18n.js";
import { refresher } from "../core/pace.js";
import { fullNameOf, nameOf, parentOf } from "../core/places.js";
import { href } from "../core/router.js";
import { MODULES } from "../modules/index.js";
import { backLink, badge, button, linkButton } from "../ui/parts.js";
import { failedView, loading } from "../ui/states.js";
import { knowledgePanel } from "./knowledge.js";
import { liveAgentCard, presencePanel, signalsPanel } from "./live.js";
import { budgetsPanel, usagePanel } from "./spending.js";

/**
 * @typedef {object} Panel
 * @property {import("../core/i18n.js").Key} title
 * @property {(room: Api.Room, signal: AbortSignal) => Part<Api.Room>} make
 * @property {(room: Api.Room) => boolean} [when] whether this room has it
 * @property {boolean} [wide]
 */

/** How much of a long text shows at first. */
const OPENING = 200;

/** A panel that shows only what the room itself says. @param {(room: Api.Room) => Child} render @returns {Panel["make"]} */
const plain = (render) => () => {
  const element = h("div", "stack");
  return { element, update: (room) => show(element, [room, nameOf(room.path)], () => render(room)) };
};

/** @param {string} text */
function passage(text) {
  const whole = text.trim();
  if (whole.length <= 2 * OPENING) return h("p", "passage", whole);
  const opening = clip(whole, OPENING).replace(/\s+\S{0,20}…$/, " …");
  const more = button(t("common.showMore"), () => fill(element, whole), "link");
  /** @type {HTMLElement} */
  const element = h("p", "passage", opening, " ", more);
  return element;
}

/** @param {Api.Room} room */
function context({ context = [] }) {
  if (!context.length) return h("p", "muted", t("room.noContext"));
  return context.map(({ of, text }) => h("div", "level", h("h4", "", nameOf(of)), passage(text)));
}

/** @param {Api.Agent} agent */
function agentCard({ name, model, instructions, capabilities, reviewer, public: isPublic }) {
  const powers = capabilities.map((it) => h("code", "", it));
  return h(
    "div",
    "agent",
    h(
      "div",
      "row wrap",
      h("h4", "grow", agentName(name)),
      isPublic && badge(t("room.public"), "accent"),
      h("small", "", t("room.model", { model })),
    ),
    instructions && passage(instructions),
    reviewer && h("p", "hint", t("room.reviewer", { agent: reviewer })),
    powers.length ? h("div", "row wrap", powers) : h("p", "hint", t("room.noCapabilities")),
  );
}

/** @type {Panel[]} */
const PANELS = [
  { title: "room.context", make: plain(context) },
  { title: "room.agents", make: plain((room) => room.agents?.map(agentCard)) },
  {
    title: "room.live",
    make: plain((room) => room.live?.map(liveAgentCard)),
    when: (it) => !!it.live?.length,
    wide: true,
  },
  { title: "room.present", make: presencePanel },
  { title: "room.signals", make: signalsPanel },
  { title: "room.knowledge", make: knowledgePanel, wide: true },
  { title: "room.usage", make: usagePanel },
  { title: "room.budgets", make: budgetsPanel },
];

/** @typedef {{id: string, title: string, make: Panel["make"], wide?: boolean, room: Api.Room}} Shown */

/** @param {Api.Room} room @returns {Shown[]} */
function panelsOf(room) {
  const modules = MODULES.filter((it) => room.modules.includes(it.name));
  const own = PANELS.filter((it) => it.when?.(room) ?? true);
  return [
    ...modules.map(({ name, title, panel }) => ({ id: name, title: title(), make: panel, wide: true, room })),
    ...own.map(({ title, make, wide }) => ({ id: title, title: t(title), make, wide, room })),
  ];
}

/** @param {Shown} panel @param {AbortSignal} signal @returns {Part<Shown>} */
function framed({ title, make, wide, room }, signal) {
  const [part, props] = [make(room, signal), { class: `surface panel ${wide ? "wide" : ""}`, "aria-label": title }];
  return { element: h("section", props, h("h3", "", title), part.element), update: (it) => part.update?.(it.room) };
}

/** @param {Api.Room} room */
function heading({ path, node, open, topics, audience, timezone, expires }) {
  return [
    h(
      "div",
      "page-head",
      backLink(href("rooms")),
      h("div", "grow", h("p", "eyebrow cut", nameOf(parentOf(path)), h("span", "", path)), h("h2", "", nameOf(path))),
      h(
        "div",
        "row",
        linkButton(t("room.cards"), href("board", "", { room: path }), "board"),
        linkButton(t("room.chat"), href("map", path), "chat", "primary"),
      ),
    ),
    h(
      "div",
      "row wrap",
      expires && badge(t("room.expires", { time: dateTime(expires) }), "accent", "clock"),
      typeof open === "boolean" && badge(t(open ? "room.open" : "room.closed"), open ? "done" : ""),
      audience.length > 0 && badge(t("room.only", { audience: audience.join(", ") }), "waiting", "lock"),
      badge(node ? t("room.hosted", { node }) : t("room.unused"), "", "cluster"),
      badge(timezone, "", "clock"),
    ),
    topics.length > 0 &&
      h("div", "row wrap", h("small", "", t("room.topics")), ...topics.map((it) => badge(it, "accent"))),
  ];
}

/** @param {string} path @param {AbortSignal} signal */
export function roomPage(path, signal) {
  const [head, grid] = [h("header", "stack"), h("div", { class: "panels", tabindex: -1 })];
  const element = h("div", "page", loading(6));
  const sync = keyed(grid, (/** @type {Shown} */ it) => it.id, framed, signal);
  async function load() {
    /** @type {Api.Room} */
    const room = await get(`v1/rooms/${encodePath(path)}`, {}, signal);
    show(head, [room, fullNameOf(path)], () => heading(room));
    sync(panelsOf(room));
    if (!head.isConnected) fill(element, head, grid);
  }
  /** @param {unknown} error */
  const failed = (error) =>
    (!grid.childElementCount || hasCode(error, "not_found")) &&
    fill(element, backLink(href("rooms")), failedView(error, refresh));
  const refresh = refresher(load, failed, signal, 2000);
  on(["places", "resync", "activity"], refresh, signal);
  return element;
}
