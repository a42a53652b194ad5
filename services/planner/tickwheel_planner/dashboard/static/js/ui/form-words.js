// Putting the API's refusals into the words of the form that caused them.

import { sentence } from "../format.js";

// The form has no field by these names, and shows them in another.
const SHOWN_IN = { every_seconds: "cron_expression", calendar: "on_closed", backoff: "backoff_kind", kind: "backoff_kind" };
const PATH = /(?<=^|; )([a-z_][\w.]*): /g;
// What is in quotes is the user's own text.
const QUOTE_OR_NAME = /(?<!\w)'[^']*'|"[^"]*"|\b(?:[a-z]+(?:_[a-z]+)+|timezone)\b/g;

/** Returns the message with labels in place of the API's names, and the first control that it is about. */
export function inFormWords(form, message) {
  const controlOf = (name) => form.elements.namedItem(SHOWN_IN[name] ?? name);
  const labelOf = (name) => controlOf(name)?.labels[0].textContent;
  let control;
  function labelled(whole, path) {
    const parts = path.split(".");
    const name = parts.findLast(labelOf);
    if (!name) return whole;
    control ??= controlOf(name);
    return `${labelOf(name)}${/^\d+$/.test(parts.at(-1)) ? `, number ${Number(parts.at(-1)) + 1}` : ""}: `;
  }
  const text = message.replace(PATH, labelled).replace(QUOTE_OR_NAME, (word) => (labelOf(word) ? `“${labelOf(word)}”` : word));
  return { text: sentence(text), control };
}
