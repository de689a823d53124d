// The map's page: the map with its controls, and beside it the chat or, for an admin, the editor of borders.

import { chatPanel } from "../chat/panel.js";
import { transcript } from "../chat/transcript.js";
import { emit, on } from "../core/bus.js";
import { fill, h, newId, show } from "../core/dom.js";
import { t } from "../core/i18n.js";
import { succession } from "../core/pace.js";
import { findPlaces, fullNameOf, places } from "../core/places.js";
import { href, rewrite } from "../core/router.js";
import { administers, isAtLeast, remembered, session } from "../core/session.js";
import { draft } from "../edit/draft.js";
import { editPanel } from "../edit/panel.js";
import { repeatable } from "../ui/once.js";
import { acceptDrops, button, iconButton } from "../ui/parts.js";
import { placePicker } from "../ui/picker.js";
import { empty, failedView } from "../ui/states.js";
import { atlas } from "./atlas.js";
import { toWorld } from "./camera.js";
import { layers } from "./layers.js";
import { colouring, scaleBar } from "./legend.js";
import { paintScene } from "./scene.js";
import { Surface } from "./surface.js";
import { Tiles } from "./tiles.js";

/** How many rooms a network with no map offers without a search. */
const ROOMS_OFFERED = 8;

const lastSeen = remembered(() => ({ view: /** @type {import("./camera.js").View | null} */ (null) }));

/** @param {AbortSignal} signal @returns {Mounted} */
export function mapView(signal) {
  const [chat, seen, edits, mayEdit] = [transcript(), lastSeen(), draft(), administers(session.network)];
  const { map_tiles, map_attribution } = session.settings;
  /** @type {Parameters<typeof paintScene>[2]} */
  const scene = { tiles: map_tiles ? new Tiles(map_tiles, () => map.repaint()) : null, heat: null };
  const map = new Surface((ctx, view) => paintScene(ctx, view, scene), signal);
  const [scale, cover, side] = [scaleBar(), h("div", "map-cover"), h("aside", "map-side")];
  let placed = !!seen.view;
  if (seen.view) map.jump(seen.view.resized(0, 0));
  map.onmove = (view) => {
    if (placed) seen.view = view;
    scale.update(view);
  };
  // On a phone the chat grows at the map's expense, which must not hide the place that it is about.
  map.onresize = () => chat.place.position && !edits.isOpen && reveal(chat.place.position);

  const fitAll = () => map.fit(atlas().box ?? [0, 0, 1, 1]);
  /** The place to bring into sight once the places have come. The chat does not wait for them. */
  let wanted = "";

  /** @param {string} path */
  function goTo(path) {
    wanted = path;
    placesChanged();
    if (!edits.isOpen) chat.moveTo({ path });
  }

  function renderCover() {
    const { version, error } = places();
    const isBare = !atlas().box && !edits.isOpen;
    stage.classList.toggle("bare", isBare);
    show(cover, [version, !!error, isBare], () => {
      if (!version) return error ? failedView(error, () => emit("resync")) : h("i", "spinner");
      if (!isBare) return null;
      const rooms = findPlaces("", "room").slice(0, ROOMS_OFFERED);
      const choices = rooms.map(({ path }) => button(fullNameOf(path), () => goTo(path), "small", "rooms"));
      return empty("map", t("map.none"), t("map.noneText"), h("div", "row wrap centre", choices));
    });
  }

  function placesChanged() {
    const { box } = atlas();
    if (box && !placed) {
      placed = true;
      map.fit(box, { at: "once" });
    }
    if (wanted && places().version) {
      const region = atlas().of(wanted);
      if (region) map.fit(region.shape.box, { share: 0.5 });
      wanted = "";
    }
    renderCover();
    map.repaint();
  }

  /** @param {Api.Position} position */
  function reveal(position) {
    const [x, y] = map.view.project(position);
    // The search box lies over the top, and a pin stands above its point.
    if (!map.view.shows([x, y], -12) || y < 88) map.glide(map.view.centred(toWorld(position)));
  }

  const nextPanel = succession(signal);
  const grip = iconButton("up", t("map.resize"), () => {
    grip.ariaPressed = String(element.classList.toggle("reading"));
  });
  grip.classList.add("grip");
  /** @param {boolean} editing */
  function setEditing(editing) {
    edits.isOpen = editing;
    const life = nextPanel();
    // The editor brings its own layer, and needs the map clear.
    for (const make of editing ? [] : layers()) map.add(make(map, life), life);
    const panel = editing ? editPanel(map, () => switchTo(false), life) : chatPanel(reveal, life);
    fill(side, grip, panel);
    edit.hidden = editing || !mayEdit;
    renderCover();
    return panel;
  }

  /** The control that had the focus goes with the switch. @param {boolean} editing */
  function switchTo(editing) {
    const panel = setEditing(editing);
    (editing ? panel : edit).focus();
  }

  const edit = button(h("span", "wide-only", t("edit.title")), () => switchTo(true), "floating", "pen");
  edit.ariaLabel = t("edit.title");
  /** @param {import("./scene.js").Heat | null} heat */
  const recolour = (heat) => {
    scene.heat = heat;
    map.repaint();
  };
  const keys = h("p", { id: newId(), class: "map-keys floating" }, t("map.keys"));
  map.element.setAttribute("aria-describedby", keys.id);
  const zoom = h(
    "div",
    "map-zoom floating",
    repeatable(iconButton("plus", t("map.zoomIn"), () => map.glide(map.target.zoomed(2)))),
    repeatable(iconButton("minus", t("map.zoomOut"), () => map.glide(map.target.zoomed(0.5)))),
    iconButton("fit", t("map.fit"), fitAll),
  );
  const stage = h(
    "div",
    { class: "map-stage", "data-drop": t("edit.dropHere") },
    h("div", "map-top", placePicker(t("map.search"), (place) => goTo(place.path), signal).element, edit),
    map.element,
    keys,
    map.extras,
    cover,
    isAtLeast("member") && colouring(recolour, signal),
    zoom,
    h("div", "map-foot", scale.element, map_tiles && map_attribution && h("small", "", map_attribution)),
  );
  const element = h("div", "map-page", h("h1", "unseen", t("nav.map")), stage, side);
  if (mayEdit) {
    acceptDrops(stage, ([file]) => {
      if (!edits.isOpen) switchTo(true);
      edits.read(file);
    });
  }
  on("places", placesChanged, signal);
  setEditing(edits.isOpen);
  placesChanged();

  return {
    element,
    go({ rest, query }) {
      const agent = query.get("agent");
      if (agent) chat.choose(agent);
      if (rest) goTo(rest);
      // The address was a request, and a reload should not make it again.
      rewrite(href("map"));
    },
  };
}
