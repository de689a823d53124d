// What a room knows: its documents, a way to add more, and a search as its agents would make it.

import { call, get, list, post } from "../core/api.js";
import { on } from "../core/bus.js";
import { fill, h, keyed, show } from "../core/dom.js";
import { BadInput, readText } from "../core/files.js";
import { bytes, clip } from "../core/format.js";
import { t, term } from "../core/i18n.js";
import { refresher, succession } from "../core/pace.js";
import { idOf, nameOf, parentOf } from "../core/places.js";
import { administers, isWithin, session } from "../core/session.js";
import { ask, openDialog } from "../ui/dialog.js";
import { icon } from "../ui/icons.js";
import { pager } from "../ui/pager.js";
import { acceptDrops, button, fileButton, iconButton, result, select } from "../ui/parts.js";
import { attempt, failure, loading, notice, toast, withCode } from "../ui/states.js";

const DOCUMENT_MAX_MIB = 16;
/** A page shows the room's among this many of the network's documents. */
const [SCANNED, PAGE] = [5000, 10];
/** The command line turns these into text. The API takes only text. */
const CONVERTED = /\.(pdf|docx?|docm|html?|xlsx?|pptx?|rtf|odt)$/i;

/** @param {string} scope @param {string} room */
function scopeName(scope, room) {
  if (scope === room) return t("knowledge.thisRoom");
  return scope.includes("/*/")
    ? t("knowledge.every", { room: nameOf(room) })
    : t("knowledge.allOf", { place: nameOf(scope) });
}

/** @param {Api.Document} it @param {AbortSignal} signal */
function openDocument(it, signal) {
  const body = h("div", "", loading());
  openDialog({ title: it.title, kind: "drawer", signal }, body);
  get(`v1/knowledge/${it.id}`, {}, signal).then(
    (/** @type {Api.Document} */ { text = "" }) => fill(body, result(clip(text, 200_000))),
    (error) => signal.aborted || fill(body, failure(error)),
  );
}

/** @param {string} room @param {AbortSignal} signal */
function documentList(room, signal) {
  const [rows, status] = [h("ul", "documents"), h("div", "", loading(2))];
  /** @param {Api.Document} it */
  function remove(it) {
    const options = { title: t("knowledge.removeTitle"), action: t("knowledge.remove"), danger: true, signal };
    ask(options, h("p", "", t("knowledge.removeText", { title: it.title })), () =>
      call("DELETE", `v1/knowledge/${it.id}`).then(refresh),
    );
  }
  /** @param {Api.Document} it */
  const cells = (it) => [
    button(h("span", "cut", it.title), () => openDocument(it, signal), "quiet", "file"),
    h("small", "cut", `${scopeName(it.scope ?? "", room)} · ${bytes(it.bytes)}`),
    !it.listed &&
      administers(it.scope ?? "") &&
      iconButton("trash", t("knowledge.removeNamed", { title: it.title }), () => remove(it)),
  ];
  /** @returns {Part<Api.Document>} */
  function row() {
    const element = h("li");
    return { element, update: (it) => show(element, [it, scopeName(it.scope ?? "", room)], () => cells(it)) };
  }
  const sync = keyed(rows, (/** @type {Api.Document} */ it) => it.id, row, signal);
  /** @type {ReturnType<typeof pager<string>>} */
  const pages = pager(() => refresh());
  const namesakes = `${session.network}/*/${idOf(room)}`;
  async function load() {
    // A key for a part of the network cannot name the whole, and is given all that it may read without asking.
    const [{ cursor }, scope] = [pages, session.me?.scope ? null : session.network];
    /** @type {Api.Page<Api.Document>} */
    const { items, next } = await list("v1/knowledge", { scope, cursor }, SCANNED, signal);
    if (cursor !== pages.cursor) return;
    const known = items.filter((it) => it.scope && (isWithin(room, it.scope) || it.scope === namesakes));
    sync(known.slice(0, PAGE));
    // This list's cursor is the id of the last document seen.
    pages.settle(known.length > PAGE ? known[PAGE - 1].id : next, known.length);
    fill(status, !known.length && !next && h("p", "vacant", t("knowledge.none")));
  }
  const refresh = refresher(load, (error) => fill(status, failure(error, refresh)), signal);
  on(["resync", "places"], refresh, signal);
  return { element: h("div", { tabindex: -1 }, rows, status, pages.element), refresh };
}

/** The titles that an upload would replace. The node itself refuses those of the network file. @param {string} scope */
async function titlesIn(scope) {
  /** @type {Set<string>} */
  const titles = new Set();
  /** @type {string | null} */
  let cursor = null;
  do {
    /** @type {Api.Page<Api.Document>} */
    const page = await list("v1/knowledge", { scope, cursor }, SCANNED);
    for (const it of page.items) if (it.scope === scope && !it.listed) titles.add(it.title);
    cursor = page.next;
  } while (cursor);
  return titles;
}

/**
 * @param {string} room
 * @param {HTMLElement} target where files may be dropped
 * @param {() => void} added
 * @param {AbortSignal} signal
 */
function uploader(room, target, added, signal) {
  let scope = room;
  const scopes = [room, parentOf(room), session.network].filter(administers);
  const choice = select(
    scopes.map((it) => [it, scopeName(it, room)]),
    scope,
    (it) => {
      scope = it;
    },
  );
  choice.ariaLabel = t("knowledge.scope");
  const [controls, errors] = [h("div", "row wrap"), h("div", "stack")];
  /** One bad file does not stop the rest. @param {File[]} files @param {string} to a scope */
  async function store(files, to) {
    const counts = { added: 0, replaced: 0, unchanged: 0 };
    for (const file of files) {
      try {
        if (CONVERTED.test(file.name)) throw new BadInput("convert");
        const text = await readText(file, DOCUMENT_MAX_MIB);
        /** @type {{change: keyof typeof counts}} */
        const { change } = await post("v1/knowledge", { scope: to, title: file.name, text });
        counts[change]++;
        added();
      } catch (error) {
        const message = failure(error);
        message.lastElementChild?.prepend(h("p", "", h("code", "", file.name)));
        errors.append(message);
      }
    }
    const changes = Object.entries(counts).filter(([, count]) => count);
    if (changes.length) toast(changes.map(([change, count]) => term("knowledge", change, { count })).join(" · "));
  }
  /** @param {File[]} files @param {string} to */
  function offerToReplace(files, to) {
    const count = files.length;
    const options = { title: t("knowledge.replaceTitle", { count }), action: t("knowledge.replace"), danger: true };
    const names = files.map((it) => h("p", "cut", h("code", "", it.name)));
    const body = [h("p", "", t("knowledge.replaceText", { count })), h("div", "", names)];
    ask({ ...options, signal }, body, () => store(files, to));
  }
  /** Files with new names are added at once, and the rest if the person agrees. @param {File[]} files */
  const upload = (files) =>
    attempt(controls, errors, async () => {
      const to = scope;
      const taken = await titlesIn(to);
      /** @type {File[][]} */
      const [fresh, clashing] = [[], []];
      for (const file of files) {
        // This is how the node makes a title.
        const title = file.name.trim().normalize("NFC");
        (taken.has(title) && !CONVERTED.test(title) ? clashing : fresh).push(file);
        taken.add(title);
      }
      await store(fresh, to);
      if (clashing.length && !signal.aborted) offerToReplace(clashing, to);
    });
  controls.append(fileButton(t("knowledge.upload"), { multiple: true }, upload), choice);
  acceptDrops(target, upload);
  return [controls, h("p", "hint", withCode(t("knowledge.uploadHint"))), errors];
}

/** @param {Api.Passage} passage */
function hit({ title, heading, text, score }) {
  const name = h("strong", "cut", heading && heading !== title ? `${title} › ${heading}` : title);
  return h(
    "li",
    "",
    h("div", "row between", name, h("small", { title: t("knowledge.score") }, score.toFixed(2))),
    h("p", "", clip(text, 500)),
  );
}

/** @param {string} room @param {AbortSignal} signal */
function searcher(room, signal) {
  const input = h("input", {
    type: "search",
    required: true,
    placeholder: t("knowledge.try"),
    "aria-label": t("knowledge.try"),
  });
  const [found, next] = [
    h("div", { class: "stack", role: "status" }, h("p", "hint", t("knowledge.tryHint"))),
    succession(signal),
  ];
  const form = h(
    "form",
    "row",
    h("div", "picker grow", icon("search"), input),
    h("button", "button", t("knowledge.search")),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(form, found, async () => {
      fill(found, loading(2));
      /** @type {{items: Api.Passage[], note: string | null}} */
      const { items, note } = await get("v1/knowledge/search", { room, q: input.value, limit: 5 }, next());
      fill(
        found,
        note && notice("info", note),
        items.length ? h("ol", "hits", items.map(hit)) : h("p", "vacant", t("knowledge.noHits")),
      );
    });
  });
  return h("div", "stack", form, found);
}

/** @param {Api.Room} room @param {AbortSignal} signal @returns {Part<Api.Room>} */
export function knowledgePanel({ path }, signal) {
  const documents = documentList(path, signal);
  const shelf = h("div", { class: "stack shelf", "data-drop": t("knowledge.dropHere") }, documents.element);
  if (administers(path)) shelf.append(...uploader(path, shelf, documents.refresh, signal));
  return { element: h("div", "halves", shelf, searcher(path, signal)) };
}
