// Showing a page and keeping it fresh.
//
// A page is `{title, load, render}`: `load(address)` fetches its data, and `render(data, address)` makes elements of
// it, which are patched into those on screen. `refreshMs(data, address)` sets the pace; null is no refresh.
// `always` is an element that it shows even before its data has come.

import { ApiError } from "./api.js";
import { h, patch } from "./dom.js";
import { clock, sentence } from "./format.js";
import { showTopOfList } from "./ui/place.js";
import { empty, linkButton, notice } from "./ui/widgets.js";

export const REFRESH_MS = 2000;
const AIMING_MS = 1500;
const SLOW_MS = 4000;

let shown = null;
let timer;
let isPaused = false;
let aimedAt = 0;

const byId = (id) => document.getElementById(id);

export async function show(page, address) {
  const isNewPage = shown?.address.path !== address.path;
  const hasPaged = !isNewPage && shown.address.query.offset !== address.query.offset;
  const isFirst = shown === null;
  const view = (shown = { page, address, loadedAt: null, turn: 0 });
  document.title = `${page.title} · Tickwheel`;
  if (isNewPage) byId("page").replaceChildren(h("p", { class: "loading" }, "Loading…"), page.always ?? "");
  await refresh();
  if (view !== shown) return;
  // Filters follow the address, which Back may have changed.
  for (const form of byId("page").querySelectorAll("form[role=search]")) {
    if (!form.typingTimer && [...new FormData(form)].some(([name, value]) => value !== (address.query[name] ?? ""))) form.reset();
  }
  if (hasPaged) showTopOfList();
  if (isNewPage && !isFirst) {
    scrollTo(0, 0);
    byId("page").querySelector("h1")?.focus({ preventScroll: true });
  }
}

/** Returns what was shown, for `resume`. */
export function stop() {
  const view = shown;
  clearTimeout(timer);
  shown = null;
  if (view) view.turn += 1;
  return view;
}

export function resume(view) {
  shown = view;
  document.title = `${view.page.title} · Tickwheel`;
  return refresh();
}

export async function refresh() {
  const view = shown;
  if (!view) return;
  const turn = ++view.turn;
  const isCurrent = () => view === shown && turn === view.turn;
  let waitMs;
  clearTimeout(timer);
  Object.assign(view, { isLoading: true, hasChangedSince: false });
  const slow = setTimeout(() => isCurrent() && showState("Waiting"), SLOW_MS);
  try {
    const data = await view.page.load(view.address);
    if (!isCurrent()) return;
    patch(byId("page"), view.page.render(data, view.address));
    patch(byId("trouble"), null);
    view.loadedAt = Date.now();
    waitMs = view.page.refreshMs ? view.page.refreshMs(data, view.address) : REFRESH_MS;
    showState(isPaused ? "Paused" : "Live");
  } catch (error) {
    if (!(error instanceof ApiError)) reportError(error);
    if (!isCurrent()) return;
    // A fault of the page itself must not leave old data under the word Live.
    const failure = error instanceof ApiError ? error : new ApiError(500, "this page could not be drawn");
    showFailure(view, failure);
    waitMs = failure.isPassing ? REFRESH_MS : null;
  } finally {
    clearTimeout(slow);
    if (isCurrent()) view.isLoading = false;
  }
  if (view.hasChangedSince) waitMs = 0;
  if (waitMs !== null) timer = setTimeout(refreshUnlessBusy, waitMs);
}

/** Refresh without waiting for the timer, unless the viewer has paused the page or is busy with it. */
export function refreshNow() {
  if (!shown) return;
  // A new load would void the one under way, so a slow page would never be drawn while events keep coming.
  shown.hasChangedSince = true;
  if (shown.isLoading) return;
  clearTimeout(timer);
  refreshUnlessBusy();
}

export function togglePause() {
  isPaused = !isPaused;
  showState(isPaused ? "Paused" : "Live");
}

function refreshUnlessBusy() {
  if (!isPaused && !document.hidden && !isViewerBusy()) return refresh();
  showState(isPaused ? "Paused" : "Held");
  timer = setTimeout(refreshUnlessBusy, 250);
}

/** A refresh must not move rows under the pointer, or take away the keyboard's focus or a selection. */
const isViewerBusy = () =>
  Date.now() - aimedAt < AIMING_MS || document.querySelector("tbody :focus-visible") || !getSelection().isCollapsed;

addEventListener("pointermove", (event) => {
  if (event.target.closest?.("tbody")) aimedAt = Date.now();
});

function showState(state) {
  byId("live").dataset.state = state;
  byId("live").setAttribute("aria-pressed", !isPaused);
  patch(byId("live"), state);
}

function showFailure(view, error) {
  if (error.isPassing) {
    const stale = view.loadedAt ? ` This page shows how things were at ${clock(view.loadedAt)}.` : "";
    patch(byId("trouble"), notice("bad", `${sentence(error.message)} Trying again.${stale}`));
    if (!view.loadedAt) patch(byId("page"), [h("h1", { tabindex: -1 }, view.page.title), view.page.always]);
    showState("Offline");
    return;
  }
  const title = error.status === 404 ? "Not found" : "This cannot be shown";
  const back = linkButton("Back to the list", `#/${view.address.parts[0]}`);
  patch(byId("trouble"), null);
  patch(byId("page"), [h("h1", { tabindex: -1 }, view.page.title), empty("search", title, sentence(error.message), back)]);
}
