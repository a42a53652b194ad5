// Form fields. A value is set as the field's default, so that a refresh leaves alone what has been typed over it.

import { currentAddress, go, hrefWith } from "../address.js";
import { h } from "../dom.js";
import { REFRESH_MS } from "../live.js";
import { icon } from "./icons.js";

const TYPING_MS = 200;

export const input = (name, value, properties) =>
  h("input", { name, value, autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...properties });

/** Each choice is `[value, label]`. */
export const select = (name, chosen, choices, properties) =>
  h("select", { name, ...properties }, choices.map(([value, label]) => h("option", { key: value, value, selected: value === chosen }, label)));

export function field(label, control, hint) {
  control.id = `field-${control.name}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return h("div", { class: "field" }, h("label", { for: control.id }, label), control, hint && h("small", { id: `${control.id}-hint` }, hint));
}

export const checkbox = (name, label, hint) =>
  h("label", { class: "choice" }, h("input", { type: "checkbox", name }), h("span", null, label, hint && h("small", null, hint)));

/** Controls whose values go into the address as they change. */
export function filters(...controls) {
  function apply(event) {
    event.preventDefault();
    go(hrefWith(Object.fromEntries(new FormData(event.currentTarget))));
  }
  return h("form", { class: "filters", role: "search", "aria-label": "Filters", key: "filters", onchange: apply, onsubmit: apply }, controls);
}

/** A box among `filters` that needs no Enter. Its keystrokes are no steps in the browser's history. */
export function filterAsYouType(label, value) {
  function oninput({ target: { form } }) {
    clearTimeout(form.typingTimer);
    form.typingTimer = setTimeout(() => {
      form.typingTimer = null;
      if (form.isConnected) location.replace(hrefWith(Object.fromEntries(new FormData(form))));
    }, TYPING_MS);
  }
  return input("q", value, { type: "search", class: "wide", placeholder: label, "aria-label": label, oninput });
}

export const sortChoice = (chosen, choices) => select("sort", chosen ?? "", choices, { "aria-label": "Sort" });

/** Put what the filters hold into the address, though Enter was never pressed. Returns the address's query. */
export function applyFilters() {
  const values = Object.fromEntries(new FormData(document.querySelector("form.filters")));
  const { query } = currentAddress();
  if (Object.entries(values).some(([name, value]) => value !== (query[name] ?? ""))) go(hrefWith(values));
  return currentAddress().query;
}

export function queueFilter(queues, chosen = "") {
  const names = [...new Set([...queues.map((queue) => queue.queue_name), chosen])].filter(Boolean).sort();
  return select("queue_name", chosen, [["", "All queues"], ...names.map((name) => [name, name])], { "aria-label": "Queue" });
}

export const typeFilter = (chosen) =>
  input("job_type", chosen, { type: "search", placeholder: "Type", "aria-label": "Type" });

/** These filters have no index and read through many jobs, so they are repeated less often. */
export const paceOfSearch = (_, { query }) =>
  query.job_type || query.q || query.status === "retrying" || query.created_after || query.created_before ? 5 * REFRESH_MS : REFRESH_MS;

/** A box that opens the page of whatever is typed into it. */
export function lookUp(label, hrefOf) {
  function onsubmit(event) {
    event.preventDefault();
    const wanted = event.currentTarget.elements.wanted.value.trim();
    if (wanted) go(hrefOf(wanted));
  }
  return h("form", { class: "look-up", role: "search", "aria-label": "Look-up", key: "look-up", onsubmit },
    icon("search"), input("wanted", null, { type: "search", placeholder: label, "aria-label": label }));
}
