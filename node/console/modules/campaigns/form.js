// Writing a campaign, and seeing whom it would reach.

import { call, newOnce, post } from "../../core/api.js";
import { fill, h } from "../../core/dom.js";
import { succession } from "../../core/pace.js";
import { parentOf } from "../../core/places.js";
import { isWithin, session } from "../../core/session.js";
import { draftBox } from "../../ui/composer.js";
import { openDialog } from "../../ui/dialog.js";
import { button, field, select } from "../../ui/parts.js";
import { attempt } from "../../ui/states.js";
import { areaFields } from "./area.js";
import { audienceName, reachNotice } from "./audience.js";
import { t } from "./words.js";

function timeFields() {
  const [at, until] = [h("input", { type: "datetime-local", required: true }), h("input", { type: "datetime-local" })];
  const [cron, more] = [h("input", { type: "text", required: true, placeholder: "0 9 * * mon" }), h("div")];
  /** @type {Record<string, Child>} */
  const fields = {
    at: field(t("campaigns.at"), at, t("campaigns.localHint")),
    cron: field(t("campaigns.cron"), cron, t("campaigns.localHint")),
  };
  const choice = select(
    /** @type {const} */ (["now", "at", "cron"]).map((it) => [it, t(`campaigns.when.${it}`)]),
    "now",
    (it) => fill(more, fields[it]),
  );
  const read = () => ({
    at: choice.value === "at" ? at.value : undefined,
    cron: choice.value === "cron" ? cron.value : undefined,
    until: until.value ? new Date(until.value).toISOString() : undefined,
  });
  const end = field(t("campaigns.until"), until, t("campaigns.untilHint"));
  return { element: h("div", "fields", field(t("campaigns.when"), choice), more, end), read };
}

/** @param {string} room @param {() => void} written @param {AbortSignal} signal */
export function writeCampaign(room, written, signal) {
  const [reach, errors, nextPreview] = [h("div", { role: "status" }), h("div"), succession(signal)];
  /** The same draft, submitted again after a failure, is one campaign. */
  let once = newOnce();
  function changed() {
    once = newOnce();
    nextPreview();
    fill(reach);
  }
  const places = [room, parentOf(room), session.network].filter((it) => isWithin(it, session.me?.scope ?? ""));
  const place = select(
    places.map((it) => [it, audienceName(it, room)]),
    room,
    changed,
  );
  const channel = select(
    /** @type {const} */ (["inbox", "webhook"]).map((it) => [it, t(`campaigns.channel.${it}`)]),
    "inbox",
    changed,
  );
  const [title, entering] = [h("input", { type: "text", required: true }), h("input", { type: "checkbox" })];
  const { box: text, clear } = draftBox(`campaign/${room}`, t("campaigns.text"));
  Object.assign(text, { required: true, placeholder: "" });
  const [area, time] = [areaFields(changed, signal), timeFields()];
  const draft = () => ({
    room: place.value,
    title: title.value,
    text: text.value,
    area: area.read(),
    on_entering: entering.checked,
    channel: channel.value,
    ...time.read(),
  });

  async function preview() {
    fill(reach, reachNotice(await call("POST", "v1/campaign-previews", { body: draft(), signal: nextPreview() })));
  }
  async function submit() {
    await post("v1/campaigns", draft(), once);
    clear();
    dialog.close();
    written();
  }
  const previewer = button(t("campaigns.preview"), () => form.reportValidity() && attempt(form, errors, preview));
  /** @type {HTMLFormElement} */
  const form = h(
    "form",
    { class: "stack campaign-form", oninput: changed },
    field(t("campaigns.heading"), title),
    field(t("campaigns.text"), text),
    h("div", "fields", field(t("campaigns.for"), place), field(t("campaigns.channel"), channel), area.choice),
    area.more,
    time.element,
    h("label", "row", entering, t("campaigns.entering")),
    reach,
    errors,
    h(
      "footer",
      "row wrap end",
      h("p", "hint grow", t("campaigns.submitHint")),
      previewer,
      h("button", "button primary", t("campaigns.submit")),
    ),
  );
  // Only the button submits, since a campaign that needs no approval cannot be called back.
  form.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.target instanceof HTMLInputElement && event.target.type !== "file")
      event.preventDefault();
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(form, errors, submit);
  });
  const dialog = openDialog({ title: t("campaigns.new"), kind: "drawer", isForm: true, signal }, form);
  title.focus();
}
