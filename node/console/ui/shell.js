// The frame round every view: navigation, the network, the connection's state and the person's menu.

import { on } from "../core/bus.js";
import { fill, h, newId, show } from "../core/dom.js";
import { compact, shortId } from "../core/format.js";
import { language, setLanguage, t } from "../core/i18n.js";
import { activity } from "../core/live.js";
import { succession } from "../core/pace.js";
import { places } from "../core/places.js";
import { address, href, rewrite } from "../core/router.js";
import { chooseNetwork, isAtLeast, session, signOut } from "../core/session.js";
import { setTheme, theme } from "../core/theme.js";
import { VIEWS } from "../views.js";
import { icon } from "./icons.js";
import { ago, badge, button, code, facts, linkButton, segmented, select } from "./parts.js";
import { empty } from "./states.js";

export const logo = () => h("img", { class: "logo", src: "console/icon.svg", alt: "Wardroom" });

export function languageChoice() {
  /** @type {[string, string][]} */
  const languages = [
    ["en", "English"],
    ["zh", "中文"],
  ];
  return segmented(t("menu.language"), languages, language(), setLanguage);
}

/** @param {Api.Me} me */
function menu(me) {
  const id = newId();
  const themes = /** @type {const} */ (["system", "light", "dark"]).map(
    (it) => /** @type {[string, string]} */ ([it, t(`theme.${it}`)]),
  );
  const props = { class: "button quiet", popovertarget: id, "aria-label": t("menu.title") };
  return [
    h("button", props, icon("person"), h("span", "wide-only", t(`role.${me.role}`))),
    h(
      "div",
      { id, class: "menu stack", popover: true },
      h("div", "row between", h("strong", "cut", me.name || t("menu.unnamed")), badge(t(`role.${me.role}`), "accent")),
      facts([
        [t("signIn.key"), h("span", { title: me.id }, `…${shortId(me.id)}`)],
        [t("menu.scope"), me.scope || t("menu.everything")],
        [t("menu.expires"), me.expires && ago(me.expires)],
        [t("menu.release"), session.settings.release],
      ]),
      segmented(t("menu.theme"), themes, theme(), setTheme),
      languageChoice(),
      button(t("menu.signOut"), signOut),
    ),
  ];
}

/** @param {AbortSignal} signal */
function networkChoice(signal) {
  if (session.networks.length > 1) {
    const options = session.networks.map((id) => /** @type {[string, string]} */ ([id, id]));
    const choice = select(options, session.network, (id) => {
      rewrite(href(address().view));
      chooseNetwork(id);
    });
    choice.ariaLabel = t("place.network");
    return choice;
  }
  const name = h("strong", "cut");
  const render = () => fill(name, places().name || session.network || "Wardroom");
  on("places", render, signal);
  render();
  return name;
}

/** @param {AbortSignal} signal */
function connection(signal) {
  const element = h("div", { class: "connection", role: "status" });
  const render = (/** @type {Topics["connection"]} */ state) =>
    show(element, state, () => state !== "live" && [h("i", "spinner"), t(`connection.${state}`)]);
  on("connection", render, signal);
  return element;
}

/** @param {Address} at @param {AbortSignal} signal @returns {Mounted} */
function mount(at, signal) {
  const view = VIEWS.find((it) => it.id === at.view);
  const home = linkButton(t("shell.home"), href("map"));
  if (!view) return { element: empty("search", t("shell.noPage"), "", home) };
  if (!isAtLeast(view.role)) {
    return { element: empty("lock", t("shell.closed"), t("shell.needs", { role: t(`role.${view.role}`) }), home) };
  }
  if (session.network || view.withoutNetwork) return view.mount(signal);
  const commands = isAtLeast("admin") && code("wardroom init\nwardroom apply network.yaml");
  return { element: empty("map", t("shell.noNetwork"), t(commands ? "shell.makeOne" : "shell.askForOne"), commands) };
}

/** @param {Api.Me} me @param {AbortSignal} signal */
export function shell(me, signal) {
  const main = h("main", { tabindex: -1 });
  const tabs = VIEWS.filter((view) => isAtLeast(view.role)).map((view) => {
    const count = h("span", "count");
    return { view, count, link: h("a", { href: href(view.id) }, icon(view.icon), h("span", "", t(view.title)), count) };
  });
  const renderCounts = () => {
    for (const { view, count } of tabs) {
      const waiting = activity && view.count?.(activity.totals);
      count.textContent = waiting ? compact(waiting) : "";
    }
  };
  on("activity", renderCounts, signal);

  const nextView = succession(signal);
  /** @type {(Mounted & {id: string}) | undefined} */
  let current;
  function navigate() {
    if (!address().view) rewrite(href(VIEWS[0].id));
    const at = address();
    if (at.view === "sign-in") return;
    const network = VIEWS.find((view) => view.id === at.view)?.takesPath && at.rest.split("/")[0];
    if (network && network !== session.network && session.networks.includes(network)) return chooseNetwork(network);
    if (current?.id !== at.view) {
      current = { ...mount(at, nextView()), id: at.view };
      main.replaceChildren(current.element);
      document.title = "Wardroom";
      for (const { view, link } of tabs) {
        link.ariaCurrent = view.id === at.view ? "page" : null;
        if (view.id === at.view) document.title = `${t(view.title)} · Wardroom`;
      }
    }
    current.go?.(at);
  }
  addEventListener("hashchange", navigate, { signal });
  // Views measure themselves and take the focus, so the first is mounted once the frame is in the document.
  queueMicrotask(() => signal.aborted || navigate());

  const links = tabs.map((it) => it.link);
  const bar = h(
    "header",
    "bar",
    button(t("shell.skip"), () => main.focus(), "skip"),
    h("div", "brand", logo(), networkChoice(signal)),
    h("nav", { "aria-label": t("shell.views") }, links),
    menu(me),
  );
  return h("div", "shell", bar, connection(signal), main);
}
