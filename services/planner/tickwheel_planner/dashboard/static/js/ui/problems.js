// How the list of what needs attention looks. Null is a list that has not arrived yet.

import { h } from "../dom.js";
import { clock, counted, number } from "../format.js";
import { icon } from "./icons.js";
import { card, code, link, notice, pill } from "./widgets.js";

const SHOWN_AT_ONCE = 5;
const PAGE_NAMES = { cluster: "Cluster", queues: "Queues", jobs: "the jobs", keys: "Keys", schedules: "Schedules", "dead-letters": "them" };

export const toneOfProblem = (problem) => (problem.level === "serious" ? "bad" : "warn");

// A name that is quoted for the shell may hold a backtick.
const COMMAND = /`((?:'[^']*'|"'"|[^`'"])*)`/;
const withCommands = (text) => text.split(COMMAND).map((part, place) => (place % 2 ? code(part) : part));

function entry(problem) {
  const href = problem.link?.slice(1);
  return h("li", { key: `${problem.kind} ${problem.tenant} ${problem.queue_name} ${problem.tenant ? "" : problem.title}` },
    pill(toneOfProblem(problem), problem.level === "serious" ? "Serious" : "Warning"),
    h("div", null,
      h("p", null, h("strong", null, problem.title)),
      h("p", null, problem.cause),
      h("p", { class: "muted" }, withCommands(problem.advice))),
    href && link(`See ${PAGE_NAMES[href.split(/[/?]/)[1]] ?? "more"}`, href));
}

function tally(problems) {
  const serious = problems.filter((problem) => problem.level === "serious").length;
  const warnings = problems.length - serious;
  return [serious && `${number(serious)} serious`, warnings && counted(warnings, "warning")].filter(Boolean).join(", ");
}

function problemList(problems) {
  const [first, rest] = [problems.slice(0, SHOWN_AT_ONCE), problems.slice(SHOWN_AT_ONCE)];
  return card("Needs attention",
    [
      h("ol", { class: "problems" }, first.map(entry)),
      rest.length > 0 && h("details", null, h("summary", null, `More: ${tally(rest)}`), h("ol", { class: "problems" }, rest.map(entry))),
    ],
    tally(problems));
}

export function attentionCard(attention) {
  if (!attention) return h("p", { class: "notice quiet", key: "checking" }, icon("info"), "Checking the cluster…");
  return attention.problems.length ? problemList(attention.problems) : notice("good", `Nothing needs attention, as of ${clock(attention.at)}.`);
}

/** Its height never changes, so that nothing moves when a problem comes or goes. */
export function attentionSummary(attention) {
  const worst = attention?.problems[0];
  const [tone, text] = worst ? [toneOfProblem(worst), worst.title] : attention ? ["good", "All is well"] : ["quiet", "Checking…"];
  return h("a", { class: tone, href: "#/", title: worst?.title },
    icon(attention ? tone : "info"),
    h("span", null, text),
    attention?.problems.length > 1 && h("small", null, `+${number(attention.problems.length - 1)}`));
}
