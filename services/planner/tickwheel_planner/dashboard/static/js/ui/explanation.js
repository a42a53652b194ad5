// Why a job or an occurrence ran, waits or did not run, in the planner's own sentences.

import { jobHref } from "../address.js";
import { h } from "../dom.js";
import { sentence } from "../format.js";
import { toneOf } from "./status.js";
import { card, link, muted, padded, time } from "./widgets.js";

const UTC_TIME = /\b[A-Z][a-z]{2} (\d{4}-\d\d-\d\d \d\d:\d\d(?::\d\d)?) UTC\b/;

/** A sentence with its jobs as links, and its UTC times in the viewer's zone. A schedule's own zone is left to stand. */
function enriched(text, jobIds) {
  const linked = (part) => part.split(/([\w-]{20,})/).map((word) => (jobIds.has(word) ? link(word, jobHref(word)) : word));
  return text.split(UTC_TIME).map((part, place) => (place % 2 ? time(`${part.replace(" ", "T")}Z`) : linked(part)));
}

/** `explanation` may be the error that came in its place. */
export function explanationCard(explanation, aside) {
  if (explanation instanceof Error) return card("Explanation", padded(muted(sentence(explanation.message))), aside);
  const { summary, details, advice, status } = explanation;
  const ids = new Set([...explanation.related_job_ids, explanation.job_id]);
  const paragraph = (text) => h("p", null, enriched(text, ids));
  return card("Explanation",
    h("div", { class: `explanation ${toneOf(status)}` },
      h("p", { class: "summary" }, enriched(summary, ids)),
      details.map(paragraph),
      advice.length > 0 && h("div", { class: "advice" }, h("h3", null, "What to do"), advice.map(paragraph))),
    aside);
}
