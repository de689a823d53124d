// Adds a button to another site, which opens the public chat page in a frame.
//
// It is a classic script, and runs under that site's Content-Security-Policy: it imports nothing, makes no markup from
// strings, and styles its shadow tree with a constructed sheet.

(() => {
  const script = document.currentScript;
  if (!(script instanceof HTMLScriptElement)) return;
  const page = new URL(script.src.replace(/\/embed\.js([?#].*)?$/, ""));
  const network = page.pathname.split("/").pop();

  const PHONE = "(max-width: 520px), (max-height: 480px)";
  /** A frame that has loaded, and has not spoken within this time, was refused. */
  const SILENCE_MS = 2000;
  const [CHAT, CROSS] = ["M4 5h16v11h-9l-4.5 4v-4H4z", "M6 6l12 12M18 6L6 18"];
  const WORDS = {
    en: { chat: "Chat", with: "Chat with {name}", close: "Close the chat", away: "Open the chat in a new tab" },
    zh: { chat: "在线咨询", with: "咨询{name}", close: "关闭对话", away: "在新标签页中打开对话" },
  };
  const STYLES = `
    :host { all: initial !important; }
    * { box-sizing: border-box; }
    [hidden] { display: none !important; }
    button { display: grid; place-items: center; padding: 0; border: 0; border-radius: 50%; cursor: pointer; }
    svg { width: 26px; height: 26px; fill: none; stroke: currentColor; stroke-width: 1.9; stroke-linecap: round; stroke-linejoin: round; }
    .launcher { position: fixed; z-index: 2147483000; right: 20px; bottom: 20px; width: 56px; height: 56px;
      background: #0b6b7a; color: #fff; box-shadow: 0 0 0 1px #0000001a, 0 4px 16px #00000040; }
    .launcher:focus-visible { outline: 2px solid #000; outline-offset: 2px; box-shadow: 0 0 0 6px #fff; }
    dialog { position: fixed; z-index: 2147483001; inset: auto 20px 88px auto; width: 400px; height: min(660px, 100dvh - 108px);
      max-width: none; max-height: none; margin: 0; padding: 0; overflow: hidden; border: 0; border-radius: 16px;
      background: #fff; color: #15232d; box-shadow: 0 0 0 1px #0000001a, 0 12px 40px #00000040; font: 15px/1.5 system-ui, sans-serif; }
    iframe { display: block; width: 100%; height: 100%; border: 0; }
    .cover { position: absolute; inset: 0; display: grid; place-items: center; background: inherit; }
    .cover button { position: absolute; top: 10px; right: 10px; width: 40px; height: 40px; background: none; color: inherit; }
    .cover a { color: #0b6b7a; }
    .cover:has(a[hidden])::before { content: ""; width: 24px; height: 24px; border: 2px solid #c3ced5; border-top-color: #15232d;
      border-radius: 50%; animation: spin 0.8s linear infinite; }
    @keyframes spin { to { rotate: 1turn; } }
    @media (prefers-reduced-motion: reduce) { .cover::before { animation: none !important; } }
    @media ${PHONE} { dialog { inset: 0; width: 100%; height: 100%; border-radius: 0; } }
    @media print { .launcher, dialog { display: none; } }`;

  const words = navigator.language.startsWith("zh") ? WORDS.zh : WORDS.en;

  /** @template {keyof HTMLElementTagNameMap} Tag @param {Tag} tag @param {Partial<HTMLElementTagNameMap[Tag]>} props @param {...Node} children */
  function make(tag, props, ...children) {
    const element = Object.assign(document.createElement(tag), props);
    element.append(...children);
    return element;
  }

  /** @param {string} outline */
  function icon(outline) {
    const [svg, path] = ["svg", "path"].map((it) => document.createElementNS("http://www.w3.org/2000/svg", it));
    svg.setAttribute("viewBox", "0 0 24 24");
    svg.setAttribute("aria-hidden", "true");
    path.setAttribute("d", outline);
    svg.append(path);
    return svg;
  }

  const launcher = make("button", { className: "launcher", ariaHasPopup: "dialog", ariaExpanded: "false" }, icon(CHAT));
  const away = make("a", { href: page.href, target: "_blank", rel: "noopener", textContent: words.away, hidden: true });
  const cover = make(
    "div",
    { className: "cover" },
    away,
    make("button", { ariaLabel: words.close, onclick: close }, icon(CROSS)),
  );
  const panel = make("dialog", {}, cover);
  const frame = make("iframe", { src: `${page.href}#embedded`, allow: "geolocation", hidden: true });

  /** @param {string} label */
  function name(label) {
    launcher.ariaLabel = launcher.title = panel.ariaLabel = frame.title = label;
  }

  function open() {
    if (!frame.isConnected) panel.prepend(frame);
    // Where it covers the site, the site is out of the keyboard's reach too.
    if (matchMedia(PHONE).matches) panel.showModal();
    else panel.show();
    launcher.ariaExpanded = "true";
    launcher.replaceChildren(icon(CROSS));
    if (!frame.hidden) frame.focus();
  }

  function close() {
    panel.close();
  }

  /** @param {Api.Brand} brand */
  function wear(brand) {
    name(words.with.replace("{name}", () => brand.name));
    if (!brand.primary) return;
    const channels = [1, 3, 5].map((at) => Number.parseInt(brand.primary?.slice(at, at + 2) ?? "", 16) / 255);
    const [r, g, b] = channels.map((it) => (it <= 0.04045 ? it / 12.92 : ((it + 0.055) / 1.055) ** 2.4));
    const ink = 0.2126 * r + 0.7152 * g + 0.0722 * b > 0.179 ? "#000" : "#fff";
    sheet.insertRule(`.launcher { background: ${brand.primary}; color: ${ink}; }`, sheet.cssRules.length);
  }

  launcher.addEventListener("click", () => (panel.open ? close() : open()));
  panel.addEventListener("close", () => {
    if (panel.open) return;
    launcher.ariaExpanded = "false";
    launcher.replaceChildren(icon(CHAT));
    launcher.focus();
  });
  frame.addEventListener("load", () => setTimeout(() => Object.assign(away, { hidden: false }), SILENCE_MS));
  addEventListener("keydown", (event) => event.key === "Escape" && !event.defaultPrevented && close());
  addEventListener("message", ({ source, origin, data }) => {
    if (source !== frame.contentWindow || origin !== page.origin) return;
    if (data === "wardroom:close") close();
    if (data !== "wardroom:ready") return;
    [frame.hidden, cover.hidden] = [false, true];
    if (panel.open) frame.focus();
  });

  const [host, sheet] = [document.createElement("wardroom-chat"), new CSSStyleSheet()];
  const shadow = host.attachShadow({ mode: "open" });
  sheet.replaceSync(STYLES);
  shadow.adoptedStyleSheets = [sheet];
  shadow.append(launcher, panel);
  name(words.chat);

  function add() {
    if (document.querySelector("wardroom-chat")) return;
    document.body.append(host);
    // If the site's policy forbids this request, the button keeps its plain name and colour.
    fetch(new URL(`../v1/networks/${network}/brand`, page), { credentials: "omit" })
      .then((response) => (response.ok ? response.json().then(wear) : undefined))
      .catch(() => {});
  }
  if (document.body) add();
  else document.addEventListener("DOMContentLoaded", add);
})();
