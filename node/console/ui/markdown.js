// Renders the Markdown that models write, straight into DOM nodes.
//
// HTML is text here. A link is kept only if it is http, https or mailto, and an image becomes a link, so a reply can
// make the browser fetch nothing. Nesting, spans and tables are bounded, so no text can hold up the page.

import { h } from "../core/dom.js";

const LENGTH_MAX = 100_000;
const DEPTH_MAX = 6;
const COLUMNS_MAX = 24;

const FENCE = /^ {0,3}(`{3,}|~{3,})[^`]{0,80}$/;
const HEADING = /^ {0,3}(#{1,6})[ \t](.*)$/;
const RULE = /^ {0,3}([-*_])(?: ?\1){2,200} *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( {0,12})([-*+]|\d{1,9}[.)])[ \t]{1,4}/;
const DIVIDER = /^ ?:?-+:? ?$/;
/** Chinese and Japanese put no space after a link, so their words end one that has come to an ASCII letter or digit. */
const IN_LINK = /(?!(?<=[a-zA-Z\d])[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}])[!#-'*-;=?-Z_a-z~\p{L}\p{N}\p{M}]/u
  .source;
const INLINE = new RegExp(
  [
    /\\(?<escaped>[!-/:-@[-`{-~])/,
    /(?<ticks>`{1,3})(?<code>[^`].{0,500}?)\k<ticks>/,
    /!?\[(?<label>[^[\]\n]{0,300})\]\((?<target>(?:[^\s()]|\([^\s()]{0,100}\)){1,1000})(?: "[^"\n]{0,200}")?\)/,
    new RegExp(
      String.raw`(?<bare>https?://(?:${IN_LINK}|\((?:${IN_LINK}){0,100}\)){1,2000}(?<=[\p{L}\p{N}\p{M}_/=#)]))`,
      "u",
    ),
    /\*\*(?<strong>\S.{0,500}?)\*\*(?!\*)/,
    /(?<!\w)__(?<lined>\S.{0,500}?)__(?!\w)/,
    /~~(?<struck>\S.{0,500}?)~~/,
    /(?<![\w*])\*(?<starred>[^\s*][^*\n]{0,500})(?<!\s)\*/,
    /(?<!\w)_(?<stressed>[^\s_][^_\n]{0,500})_(?!\w)/,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "gu",
);

/** @param {string} text */
export function markdown(text) {
  const lines = text.slice(0, LENGTH_MAX).split(/\r\n?|\n/);
  return h("div", "prose", blocks(lines, 0), text.length > LENGTH_MAX && h("p", "", text.slice(LENGTH_MAX)));
}

/** @param {string[]} lines @param {number} depth @returns {Child[]} */
function blocks(lines, depth) {
  if (depth > DEPTH_MAX) return [h("p", "", lines.join("\n"))];
  let at = 0;
  /** @param {(line: string) => boolean} belongs */
  const take = (belongs) => {
    const start = at;
    while (at < lines.length && belongs(lines[at])) at++;
    return lines.slice(start, at);
  };
  const startsTable = () => {
    const divider = lines[at + 1] ?? "";
    return lines[at].includes("|") && divider.includes("|") && cells(divider).every((cell) => DIVIDER.test(cell));
  };
  const startsBlock = () => [FENCE, HEADING, RULE, QUOTE, ITEM].some((it) => it.test(lines[at])) || startsTable();

  /** @param {RegExpExecArray} first */
  function list(first) {
    const [indent, ordered, items] = [first[1].length, /\d/.test(first[2]), /** @type {Child[]} */ ([])];
    for (let item = ITEM.exec(lines[at]); item && /\d/.test(item[2]) === ordered; item = ITEM.exec(lines[at] ?? "")) {
      const [opening, width] = [lines[at++].slice(item[0].length), item[0].length];
      const rest = take((line) => !line.trim() || line.search(/\S/) > indent + 1);
      const inner = rest.map((line) => line.slice(Math.min(width, line.search(/\S|$/))));
      items.push(h("li", "", blocks([opening, ...inner], depth + 1)));
    }
    return ordered ? h("ol", { start: Number.parseInt(first[2], 10) }, items) : h("ul", "", items);
  }

  /** @returns {Child} */
  function block() {
    const line = lines[at];
    const [fence, heading, item] = [FENCE.exec(line), HEADING.exec(line), ITEM.exec(line)];
    if (fence) {
      at++;
      const code = take((it) => !it.trim().startsWith(fence[1]));
      at++;
      return h("pre", { tabindex: 0 }, h("code", "", code.join("\n")));
    }
    if (heading || RULE.test(line) || !line.trim()) {
      at++;
      return heading ? h(heading[1].length < 3 ? "h4" : "h5", "", inline(heading[2])) : line.trim() ? h("hr") : null;
    }
    if (QUOTE.test(line)) {
      const quoted = take((it) => QUOTE.test(it)).map((it) => it.replace(QUOTE, ""));
      return h("blockquote", "", blocks(quoted, depth + 1));
    }
    if (item) return list(item);
    if (startsTable()) return table(take((it) => it.includes("|")));
    at++;
    return h("p", "", inline([line, ...take((it) => !!it.trim() && !startsBlock())].join("\n")));
  }

  /** @type {Child[]} */
  const found = [];
  while (at < lines.length) found.push(block());
  return found;
}

/** What lies past the last column stays in it. @param {string} line */
function cells(line) {
  const bare = line.trim().replace(/^\||\|$/g, "");
  const all = bare.split(/(?<!\\)\|/).map((cell) => cell.trim());
  return all.length > COLUMNS_MAX ? [...all.slice(0, COLUMNS_MAX), all.slice(COLUMNS_MAX).join(" | ")] : all;
}

/** @param {string[]} lines */
function table([head, , ...body]) {
  /** @param {string} line @param {"th" | "td"} tag */
  const row = (line, tag) => h("tr", "", ...cells(line).map((cell) => h(tag, "", inline(cell))));
  const rows = body.map((line) => row(line, "td"));
  return h(
    "div",
    { class: "scrolls", tabindex: 0 },
    h("table", "", h("thead", "", row(head, "th")), h("tbody", "", rows)),
  );
}

/** @param {string} text @returns {Child[]} */
function inline(text, depth = 0) {
  if (depth > DEPTH_MAX) return [text];
  const found = [];
  let at = 0;
  for (const match of text.matchAll(INLINE)) {
    const { escaped, code, label, target, bare, strong, lined, struck, starred, stressed } = match.groups ?? {};
    found.push(text.slice(at, match.index));
    at = match.index + match[0].length;
    if (escaped) found.push(escaped);
    else if (code) found.push(h("code", "", code));
    else if (bare || target) found.push(link(bare ?? target, label || (bare ?? target)) ?? match[0]);
    else {
      const tag = strong || lined ? "strong" : struck ? "s" : "em";
      found.push(h(tag, "", inline(strong ?? lined ?? struck ?? starred ?? stressed, depth + 1)));
    }
  }
  return [...found, text.slice(at)];
}

/** @param {string} target @param {string} label */
function link(target, label) {
  if (!/^(https?:\/\/|mailto:)/i.test(target) || !URL.canParse(target)) return null;
  const { href } = new URL(target);
  return h("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, label);
}
