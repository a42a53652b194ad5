// The jobs that a job depends on, and those that depend on it.

import { jobHref } from "../address.js";
import { h } from "../dom.js";
import { number, sentence } from "../format.js";
import { countText, statusCounts, urgentFirst } from "./status-counts.js";
import { statusPill } from "./status.js";
import { card, code, link, muted, padded } from "./widgets.js";

const MOST_SHOWN = 8;
const MODES = { all: "All must complete", any: "One must complete", ended: "All must end, in any way" };

function list(jobs) {
  const entry = ({ job_id: id, name, status }) => h("li", { key: id }, link(name ?? code(id), jobHref(id)), statusPill(status));
  return padded(
    h("ul", { class: "coming" }, urgentFirst(jobs).slice(0, MOST_SHOWN).map(entry)),
    jobs.length > MOST_SHOWN && h("small", null, `${number(jobs.length)} in all: ${statusCounts(jobs).map(countText).join(", ")}.`));
}

/** `links` may be the error that came in their place. */
export function dependencyCards(links) {
  if (links instanceof Error) return card("Dependencies", padded(muted(sentence(links.message))));
  return [
    links.dependencies.length > 0 && card("Dependencies", list(links.dependencies), MODES[links.dependency_mode]),
    links.dependents.length > 0 && card("Dependants", list(links.dependents)),
  ];
}
