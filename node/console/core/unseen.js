// Characters that show as nothing, or that turn the text round them.

/** But for line ends, tabs and the selector that gives an emoji its colours. */
const UNSEEN =
  /(?![\n\t]|(?<=\p{Extended_Pictographic})\ufe0f)[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;
const TURNING = /[\u202a-\u202e\u2066-\u2069]/g;

/** Writes each as an escape, for text that a person approves. @param {string} text */
export const spelledOut = (text) =>
  text.replace(UNSEEN, (it) => `\\u{${it.codePointAt(0)?.toString(16).toUpperCase()}}`);

/** A name that cannot pass for another, or reverse the words after it. @param {string} name */
export const unturned = (name) => name.replace(TURNING, "");
