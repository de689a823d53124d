// The cluster: its nodes, their lag, and which rooms each hosts. What changes while it is open is written down.

import { call } from "../core/api.js";
import { on } from "../core/bus.js";
import { fill, h, keyed, show } from "../core/dom.js";
import { clock, number } from "../core/format.js";
import { t, term } from "../core/i18n.js";
import { activity } from "../core/live.js";
import { refresher } from "../core/pace.js";
import { fullNameOf, nameOf } from "../core/places.js";
import { href } from "../core/router.js";
import { session } from "../core/session.js";
import { badge, facts } from "../ui/parts.js";
import { failure, loading, notice } from "../ui/states.js";

/** @typedef {{node: Api.Node, leads: boolean, rooms: string[]}} Host */

const [ROOMS_MAX, CHANGES_MAX] = [24, 30];
/** A room that has moved stands out for this long. */
const MOVED_MS = 30_000;
/** @type {Record<string, string | undefined>} */
const TONES = { up: "done", down: "failed", joining: "running" };

/** @param {Api.Node} node */
const toneOf = (node) => TONES[node.status] ?? "waiting";

/** @param {(path: string) => boolean} hasMoved @param {AbortSignal} signal @returns {Part<Host>} */
function nodePart(hasMoved, signal) {
  const [head, figures, rooms, rest] = [h("header", "row wrap"), h("div"), h("div", "placed"), h("p", "hint")];
  const element = h("section", { tabindex: -1 }, head, figures, rooms, rest);
  /** @param {string} path @returns {Part<string>} */
  function chip(path) {
    const link = h("a", { href: href("rooms", path), title: path });
    const update = () => {
      link.className = `badge ${hasMoved(path) ? "moved" : ""}`;
      show(link, fullNameOf(path), () => h("span", "cut", fullNameOf(path)));
    };
    return { element: link, update };
  }
  const sync = keyed(rooms, (/** @type {string} */ path) => path, chip, signal);
  /** @param {Host} host */
  function update({ node, leads, rooms: paths }) {
    Object.assign(element, { className: `surface node ${node.up ? "" : "down"}`, ariaLabel: node.name });
    show(head, [node.name, node.status, leads], () => [
      h("h2", "grow", node.name),
      leads && badge(t("cluster.leader"), "accent", "star"),
      badge([h("i", "dot"), term("node", node.status)], toneOf(node)),
    ]);
    show(figures, node, () =>
      facts([
        [t("cluster.role"), term("node", node.role)],
        [t("nav.rooms"), number(node.rooms)],
        [t("cluster.lag"), node.lag === null ? "–" : t("cluster.entries", { count: node.lag })],
        [t("menu.release"), node.release],
        [t("cluster.address"), node.address],
      ]),
    );
    sync([...paths.filter(hasMoved), ...paths.filter((it) => !hasMoved(it))].slice(0, ROOMS_MAX));
    const hidden = paths.length - ROOMS_MAX;
    rest.textContent = hidden > 0 ? t("common.more", { count: hidden }) : paths.length ? "" : t("cluster.noRooms");
  }
  return { element, update };
}

/** @param {AbortSignal} signal @returns {Mounted} */
export function clusterView(signal) {
  const [summary, status, nodes] = [h("p", "muted"), h("div", "", loading(3)), h("div", "nodes")];
  const [changes, quiet] = [h("ol", "timeline"), h("p", "muted", t("cluster.quiet"))];
  /** @type {Api.Cluster | undefined} */
  let cluster;
  /** @type {Map<string, {node: string, movedAt: number}>} */
  const placements = new Map();
  const hasMoved = (/** @type {string} */ path) => Date.now() - (placements.get(path)?.movedAt ?? 0) < MOVED_MS;
  const sync = keyed(
    nodes,
    (/** @type {Host} */ it) => it.node.name,
    (_, life) => nodePart(hasMoved, life),
    signal,
  );

  /** @param {string} text @param {string} tone */
  function note(text, tone) {
    quiet.remove();
    changes.prepend(
      h("li", tone, h("i", "dot"), h("header", "", text, h("time", "", clock(new Date().toISOString())))),
    );
    changes.children[CHANGES_MAX]?.remove();
  }

  function render() {
    /** @type {Map<string, number>} */
    const moves = new Map();
    for (const { path, node } of activity?.rooms ?? []) {
      const before = placements.get(path)?.node;
      if (!node || node === before) continue;
      placements.set(path, { node, movedAt: before ? Date.now() : 0 });
      if (before) moves.set(`${before}\n${node}`, (moves.get(`${before}\n${node}`) ?? 0) + 1);
    }
    for (const [way, count] of moves)
      note(t("cluster.moved", { count, from: way.split("\n")[0], to: way.split("\n")[1] }), "running");
    if (!cluster) return;
    const { leader, nodes: all } = cluster;
    const roomsOf = (/** @type {string} */ name) =>
      (activity?.rooms ?? []).filter((it) => it.node === name).map((it) => it.path);
    sync(all.map((node) => ({ node, leads: node.name === leader, rooms: roomsOf(node.name) })));
    const shown = session.networks.length > 1 && t("cluster.roomsOf", { network: nameOf(session.network) });
    fill(summary, t("cluster.up", { up: all.filter((it) => it.up).length, count: all.length }), " ", shown);
    show(status, !leader, () => !leader && notice("waiting", t("cluster.noLeader")));
  }

  async function load() {
    /** @type {Api.Cluster} */
    const now = await call("GET", "v1/cluster", { signal, tries: 1 });
    for (const node of cluster ? now.nodes : []) {
      const before = cluster?.nodes.find((it) => it.name === node.name);
      if (before?.status !== node.status)
        note(t("cluster.became", { node: node.name, status: term("node", node.status) }), toneOf(node));
    }
    if (cluster && now.leader && now.leader !== cluster.leader)
      note(t("cluster.elected", { node: now.leader }), "accent");
    cluster = now;
    render();
  }
  const refresh = refresher(load, (error) => show(status, String(error), () => failure(error)), signal);
  on(["tick", "activity", "resync"], refresh, signal);
  on(["activity", "places"], render, signal);

  const log = h(
    "section",
    "surface panel",
    h("h3", "", t("cluster.changes")),
    quiet,
    h("div", { role: "log" }, changes),
  );
  return { element: h("div", "page", h("header", "", h("h1", "", t("nav.cluster")), summary), status, nodes, log) };
}
