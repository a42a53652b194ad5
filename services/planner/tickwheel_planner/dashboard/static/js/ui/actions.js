// Buttons that change something, the questions they ask first, and how they report.

import { ApiError } from "../api.js";
import { h } from "../dom.js";
import { sentence } from "../format.js";
import { refresh } from "../live.js";
import { notice } from "./widgets.js";

const TOAST_MS = 8000;
const working = new WeakSet();

export function toast(tone, ...text) {
  const element = notice(tone, text);
  document.getElementById("toasts").append(element);
  setTimeout(() => element.remove(), TOAST_MS);
}

/** A button that runs `act` once at a time, reports a refusal, and refreshes the page. */
export function actionButton(label, act, properties = {}) {
  async function onclick({ currentTarget: button }) {
    if (working.has(button)) return; // disabling it would drop the focus
    working.add(button);
    try {
      await act();
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      toast("bad", sentence(error.message));
    } finally {
      await refresh();
      working.delete(button);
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
    dialog.close();
  }
  function onclose() {
    resolve(null);
    dialog.remove();
  }
  const dialog = h("dialog", { "aria-label": title, onclose },
    h("form", { class: "stack", onsubmit },
      h("h2", null, title),
      h("p", { class: "muted" }, text),
      fields,
      h("div", { class: "actions" },
        h("button", { type: "button", class: "button", onclick: () => dialog.close() }, "Go back"),
        h("button", { class: `button ${kind}` }, verb))));
  document.body.append(dialog);
  dialog.showModal();
  return promise;
}
