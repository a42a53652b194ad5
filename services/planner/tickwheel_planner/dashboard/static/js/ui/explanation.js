// Why a job or an occurrence ran, waits or did not run, in the planner's own sentences.

import { jobHref } from "../address.js";
import { h } from "../dom.js";
import { sentence } from "../format.js";
import { toneOf } from "./status.js";
import { card, code, link, muted, padded, time } from "./widgets.js";

const UTC_TIME = /\b[A-Z][a-z]{2} (\d{4}-\d\d-\d\d \d\d:\d\d(?::\d\d)?) UTC\b/;

/** Split on a pattern with one group, and treat what it matched apart from the rest. */
const marked = (text, pattern, match, rest) => text.split(pattern).map((part, place) => (place % 2 ? match : rest)(part));

/** Commands become code, jobs links, and UTC times the viewer's. A time in a schedule's own zone is left to stand. */
function enriched(text, jobIds) {
  const linked = (part) => part.split(/([\w-]{20,})/).map((word) => (jobIds.has(word) ? link(word, jobHref(word)) : word));
  const timed = (part) => marked(part, UTC_TIME, (utc) => time(`${utc.replace(" ", "T")}Z`), linked);
  return marked(text, /`([^`]+)`/, code, timed);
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
