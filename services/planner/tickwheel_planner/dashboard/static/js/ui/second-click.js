// Keeping the second click of a double-click from doing anything.
//
// By the time it comes, the first may have put something else under the pointer: the next row, Resume in place of
// Pause, a dialog, or the page beneath one. So it is the place that is covered, and not the button that is disabled.

import { h } from "../dom.js";

/** Systems allow half a second for a double-click, and a slow user may take twice that. */
export const SECOND_CLICK_MS = 1200;
const MARGIN = 4;

const covers = new Set();

/** Cover what was clicked, until `uncoverSoon`. A click made with the keyboard has no place. */
export function coverClicked({ detail, target }) {
  if (!detail) return;
  const { left, top, width, height } = target.closest("button").getBoundingClientRect();
  const style = { left: `${left - MARGIN}px`, top: `${top - MARGIN}px`, width: `${width + 2 * MARGIN}px`, height: `${height + 2 * MARGIN}px` };
  covers.add(h("div", { class: "click-cover", style, onmousedown: (event) => event.preventDefault() }));
  raiseCovers();
}

/** An open dialog lies above all else, so call this when one opens or closes. */
export const raiseCovers = () => (document.querySelector("dialog[open]") ?? document.body).append(...covers);

/** Call this once the page shows what the click did. */
export function uncoverSoon() {
  for (const cover of covers) {
    setTimeout(() => {
      covers.delete(cover);
      cover.remove();
    }, SECOND_CLICK_MS);
  }
}

// A form's own button has no action to wait for here, but leads to a page that has buttons.
addEventListener("click", (event) => {
  if (event.target.closest?.("main form button")?.type !== "submit") return;
  coverClicked(event);
  uncoverSoon();
});

// A key that is held down clicks again and again.
addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter" && event.target.closest?.("button, dialog")) event.preventDefault();
});
