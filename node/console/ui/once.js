// One press does one thing.
//
// The second click of a double click, or a held Enter, would land on whatever has taken the button's place: the next
// card's Approve, or the Apply of a review that nobody has read.

/** Lets a button that takes a step, such as Undo, be pressed in quick succession. @param {HTMLButtonElement} button */
export function repeatable(button) {
  button.dataset.repeats = "";
  return button;
}

/** @param {Event} event */
function ignore(event) {
  if (!(event.target instanceof Element) || !event.target.closest("button:not([data-repeats])")) return;
  event.preventDefault();
  event.stopPropagation();
}

export function ignoreRepeatedPresses() {
  addEventListener("click", (event) => event.detail > 1 && ignore(event), { capture: true });
  addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && ignore(event), { capture: true });
}
