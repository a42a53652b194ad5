// Buttons that change something, the questions they ask first, and how they report.

import { ApiError, sentCount } from "../api.js";
import { h } from "../dom.js";
import { sentence } from "../format.js";
import { refresh } from "../live.js";
import { holdPlace } from "./place.js";
import { coverClicked, raiseCovers, SECOND_CLICK_MS, uncoverSoon } from "./second-click.js";
import { notice } from "./widgets.js";

const TOAST_MS = 8000;
const working = new WeakSet();
const resting = new WeakSet();

export function toast(tone, ...text) {
  const element = notice(tone, text);
  document.getElementById("toasts").append(element);
  setTimeout(() => element.remove(), TOAST_MS);
}

/** A button that runs `act` once for a click or a double-click, reports a refusal, and refreshes the page. */
export function actionButton(label, act, properties = {}) {
  async function onclick(event) {
    const button = event.currentTarget;
    // Disabling the button would drop the focus.
    // The cover cannot stop a second Enter, so the button ignores the keyboard briefly after a change.
    if (working.has(button) || event.detail > 1 || (!event.detail && resting.has(button))) return;
    working.add(button);
    coverClicked(event);
    const sentBefore = sentCount;
    const restoreFocus = holdPlace(button);
    try {
      await act();
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      toast("bad", sentence(error.message));
    } finally {
      await refresh().finally(uncoverSoon);
      if (!button.isConnected) restoreFocus();
      working.delete(button);
      if (sentCount > sentBefore) {
        resting.add(button);
        setTimeout(() => resting.delete(button), SECOND_CLICK_MS);
      }
    }
  }
  return h("button", { type: "button", class: "button", ...properties, onclick }, label);
}

/** Ask before acting. Resolves to the values of `fields` when confirmed, and otherwise to null. */
export function confirmed({ title, text, verb, fields, kind = "danger" }) {
  const { promise, resolve } = Promise.withResolvers();
  function onsubmit(event) {
    event.preventDefault();
    resolve(Object.fromEntries(new FormData(event.currentTarget)));
    close();
  }
  function onanswer(event) {
    if (event.detail > 1) return event.preventDefault();
    coverClicked(event);
    if (event.currentTarget.type === "button") close();
  }
  function close() {
    dialog.close();
    raiseCovers();
  }
  function onclose() {
    resolve(null);
    dialog.remove();
    raiseCovers();
  }
  const dialog = h("dialog", { "aria-label": title, onclose },
    h("form", { class: "stack", onsubmit },
      h("h2", null, title),
      h("p", { class: "muted" }, text),
      fields,
      h("div", { class: "actions" },
        h("button", { type: "button", class: "button", onclick: onanswer }, "Go back"),
        h("button", { class: `button ${kind}`, onclick: onanswer }, verb))));
  document.body.append(dialog);
  dialog.showModal();
  raiseCovers();
  uncoverSoon();
  return promise;
}
