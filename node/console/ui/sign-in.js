// The page that asks for a key.

import { hasCode } from "../core/api.js";
import { emit } from "../core/bus.js";
import { h } from "../core/dom.js";
import { BadInput } from "../core/files.js";
import { t } from "../core/i18n.js";
import { openSession, storeKey } from "../core/session.js";
import { field } from "./parts.js";
import { languageChoice, logo } from "./shell.js";
import { attempt, withCode } from "./states.js";

/** @param {Child} why what brought the person here, if they did not come by choice */
export function signInPage(why) {
  const key = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const [lasting, errors] = [h("input", { type: "checkbox" }), h("div", "", why)];
  const form = h(
    "form",
    "stack surface",
    logo(),
    h("div", "", h("h1", "", t("signIn.title")), h("p", "muted", t("signIn.lead"))),
    errors,
    field(t("signIn.key"), key),
    h("label", "row", lasting, t("signIn.keep")),
    h("button", "button primary", t("signIn.submit")),
    h("p", "hint", withCode(t("signIn.hint"))),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(form, errors, async () => {
      const secret = key.value.trim().replace(/^Bearer\s+/i, "");
      if (!/^[ -~]+$/.test(secret)) throw new BadInput("key");
      await openSession(secret).catch((error) => {
        throw hasCode(error, "unauthorized") ? new BadInput("key") : error;
      });
      storeKey(secret, lasting.checked);
      emit("rebuild");
    });
  });
  queueMicrotask(() => key.focus());
  return h("main", "sign-in", form, languageChoice());
}
