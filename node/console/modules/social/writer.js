// The box for a post or a reply.

import { newOnce, post } from "../../core/api.js";
import { h } from "../../core/dom.js";
import { composer } from "../../ui/composer.js";
import { attempt } from "../../ui/states.js";

/** @param {{room?: string, reply_to?: string}} where @param {string} label @param {() => void} posted */
export function writer(where, label, posted) {
  const errors = h("div");
  /** The same words, sent again after a failure, are one post. */
  let tried = { text: "", once: "" };
  const { element, box } = composer(`post/${where.reply_to ?? where.room}`, label, (text, clear) =>
    attempt(element, errors, async () => {
      if (tried.text !== text) tried = { text, once: newOnce() };
      await post("v1/posts", { ...where, text }, tried.once);
      tried.text = "";
      clear();
      posted();
    }),
  );
  return { element: h("div", "stack", element, errors), box };
}
