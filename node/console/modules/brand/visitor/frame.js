// Speaks to `embed.js`, if that has opened this page. The messages hold nothing private, so any parent may hear them.

export const isEmbedded = parent !== window && location.hash === "#embedded";

export const closeFrame = () => parent.postMessage("wardroom:close", "*");

export function greetParent() {
  if (!isEmbedded) return;
  addEventListener("keydown", (event) => {
    // Escape first closes a drawer, or leaves an input method.
    if (event.key === "Escape" && !event.isComposing && !document.querySelector("dialog[open]")) closeFrame();
  });
  parent.postMessage("wardroom:ready", "*");
}
