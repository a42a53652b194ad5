// Keeping the page, and whatever was typed into it, while its viewer signs in again. It is kept in memory only.

import { resume } from "./live.js";

let kept = null;

export function keepDraft(viewer, view) {
  const dialogs = [...document.querySelectorAll("dialog[open]")];
  // To close a dialog would answer it.
  for (const dialog of dialogs) {
    dialog.remove();
    dialog.removeAttribute("open");
  }
  kept = view && { tenant: viewer.tenant, view, dialogs, page: document.getElementById("page"), hash: location.hash };
}

/** Put the page back if the same tenant has signed in, and has not asked for another. Returns whether it did. */
export function restoreDraft(viewer) {
  const draft = kept;
  kept = null;
  if (draft?.tenant !== viewer.tenant || ![draft.hash, "#/"].includes(location.hash)) return false;
  history.replaceState(null, "", draft.hash || "#/");
  document.getElementById("page").replaceWith(draft.page);
  for (const dialog of draft.dialogs) document.body.appendChild(dialog).showModal();
  resume(draft.view);
  return true;
}
