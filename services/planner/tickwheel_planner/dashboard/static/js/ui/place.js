// Keeping the viewer's place when a list is paged, or an action takes away what had the focus.

const isFocusLost = () => document.activeElement === document.body;

/** The pager is under its list, and the new rows begin at the top. */
export function showTopOfList() {
  const list = document.querySelector("#page .table");
  if (!list || !(isFocusLost() || document.activeElement.closest(".pager"))) return;
  if (list.getBoundingClientRect().top < 0) list.scrollIntoView();
  list.querySelector("table").focus({ preventScroll: true });
}

/** Returns a function to call after the action. The focus goes to no button, so that a second Enter does nothing. */
export function holdPlace(button) {
  const row = button.closest("tr");
  const [body, place] = [row?.parentElement, row?.sectionRowIndex];
  return () => {
    if (!isFocusLost()) return;
    const nextRow = body?.isConnected && body.rows[Math.min(place, body.rows.length - 1)];
    (nextRow || document.querySelector("#page h1"))?.focus({ preventScroll: true });
  };
}
