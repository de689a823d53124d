// Starts the console: signs in with a link or a stored key, and builds the page again when the session changes.

import { hasCode, Problem, post, useKey } from "./core/api.js";
import { on } from "./core/bus.js";
import { h } from "./core/dom.js";
import { locale, t } from "./core/i18n.js";
import { goLive } from "./core/live.js";
import { pause, succession } from "./core/pace.js";
import { followPlaces } from "./core/places.js";
import { address, href, rewrite } from "./core/router.js";
import {
  closeSession,
  followOtherTabs,
  loadNetworks,
  openSession,
  session,
  storedKey,
  storeKey,
} from "./core/session.js";
import { MODULES } from "./modules/index.js";
import { ignoreRepeatedPresses } from "./ui/once.js";
import { shell } from "./ui/shell.js";
import { signInPage } from "./ui/sign-in.js";
import { failedView, failure, notice, withCode } from "./ui/states.js";

const RETRY_MS = 3000;
const app = /** @type {HTMLElement} */ (document.getElementById("app"));
const nextPage = succession();

/** @param {Child} [why] the reason for asking for a key */
function build(why) {
  const signal = nextPage();
  document.documentElement.lang = locale();
  if (!session.me) {
    document.title = "Wardroom";
    return app.replaceChildren(signInPage(why));
  }
  goLive(
    MODULES.flatMap((it) => it.events),
    signal,
  );
  if (session.network) followPlaces(signal);
  app.replaceChildren(shell(session.me, signal));
  // A failure here shows in the connection's state, and the next tick asks again.
  const checkNetworks = async () => (await loadNetworks().catch(() => false)) && !signal.aborted && build();
  on(session.network ? ["networks", "resync"] : "tick", checkNetworks, signal);
}

function expire() {
  closeSession();
  build(notice("waiting", t("signIn.expired")));
}

/** @param {string} [token] of a one-use link */
async function start(token) {
  const signal = nextPage();
  document.documentElement.lang = locale();
  app.replaceChildren(h("main", "sign-in", h("i", { class: "spinner", role: "status", title: t("common.loading") })));
  let why;
  while (!signal.aborted) {
    try {
      if (token) {
        useKey("");
        /** @type {{key: string}} */
        const { key } = await post("v1/sign-ins", { token });
        storeKey(key, true);
        token = "";
      }
      const key = storedKey();
      if (key) await openSession(key);
      return build(why);
    } catch (error) {
      if (error instanceof Problem && error.isPassing) {
        app.replaceChildren(h("main", "sign-in", failedView(error), h("p", "muted", t("connection.retrying"))));
        await pause(RETRY_MS, signal);
      } else if (token) {
        // A key from before, as from the link's first use, is still good.
        why = hasCode(error, "link_spent") ? notice("waiting", withCode(t("signIn.spent"))) : failure(error);
        token = "";
      } else return hasCode(error, "unauthorized") ? expire() : build(failure(error));
    }
  }
}

/** Takes a link's token out of the address bar and the history, before anything is sent. */
function takeToken() {
  const { view, rest } = address();
  if (view !== "sign-in") return undefined;
  rewrite(href("map"));
  return rest;
}

addEventListener("hashchange", () => {
  const token = takeToken();
  if (token !== undefined) start(token);
});
// A file that misses its target would otherwise replace the page.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => {
    if (event instanceof DragEvent && event.dataTransfer?.types.includes("Files")) event.preventDefault();
  });
}
on("rebuild", () => build());
on("unauthorized", () => session.me && expire());
followOtherTabs();
ignoreRepeatedPresses();
start(takeToken());
