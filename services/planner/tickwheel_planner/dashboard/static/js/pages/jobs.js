import { hrefWith, jobHref } from "../address.js";
import { canWrite, get, getPage, getRows, v1 } from "../api.js";
import { h } from "../dom.js";
import { took } from "../format.js";
import { lookUp, paceOfSearch } from "../ui/fields.js";
import { jobFilters, wanted } from "../ui/job-filters.js";
import { matchingActions } from "../ui/matching-jobs.js";
import { jobPill, nameOf } from "../ui/status.js";
import { pager, table } from "../ui/table.js";
import { card, code, command, count, empty, heading, link, linkButton, moment, muted, tabs, toolbar, twoLines } from "../ui/widgets.js";

const STATUSES = ["scheduled", "pending", "processing", "completed", "deadletter", "cancelled", "skipped"];
// With scheduled jobs among them, those due furthest off would come first and bury what is happening now.
const RECENT = STATUSES.filter((status) => status !== "scheduled").join();

/** The tabs' counts know only the queue. Under any other filter they are left out, and the first tab has every status. */
const isSearch = (query) => Object.keys(wanted(query)).some((name) => name !== "queue_name");

const isRetrying = (query) => query.status === "retrying";

const load = ({ query }) =>
  Promise.all([
    getPage(v1`jobs`, { ...wanted(query), status: query.status ?? (isSearch(query) ? null : RECENT), order_dir: isRetrying(query) ? "asc" : null, offset: query.offset }),
    get(v1`jobs/stats`, { queue_name: query.queue_name }),
    getRows(v1`queues`),
  ]);

// A job that waits inside its handler starts several times with nothing amiss.
const hasGoneWrong = (job) => job.attempt > 1 && (job.last_error || job.retry_count || job.lost_leases);

const list = (jobs, query) =>
  table(jobs, (job) => job.id, [
    ["Job", (job) => twoLines(link(job.type, jobHref(job.id)), code(job.id)), "name"],
    ["Status", (job) => twoLines(jobPill(job), job.status !== "completed" && (job.retrying ? [job.last_error, job.reason].filter(Boolean).join(" · ") : (job.reason ?? job.last_error))), "prose"],
    ["Queue", (job) => twoLines(job.queue_name, [job.schedule && `by ${job.schedule}`, job.priority && `priority ${job.priority}`].filter(Boolean).join(", "))],
    [isRetrying(query) ? "Next attempt" : "Due", (job) => moment(job.next_attempt_at ?? job.scheduled_at), "when"],
    ["Attempts", (job) => count(job.attempt, hasGoneWrong(job) ? "warn" : ""), "number"],
    ["Took", (job) => took(job) ?? muted("–"), "number"],
  ]);

function nothing(query, stats) {
  if (isRetrying(query) && Object.keys(query).length === 1) {
    return empty("good", "No job awaits a retry", "A job is listed here from a failed attempt until the next one starts.");
  }
  if (!query.status && !isSearch(query) && stats.scheduled) {
    const showThem = linkButton("Show scheduled jobs", hrefWith({ status: "scheduled" }));
    return empty("jobs", "Nothing recent", "Jobs that are due later are listed apart.", showThem);
  }
  if (!Object.keys(query).length) {
    return empty("jobs", "No jobs yet", "Submit one from a terminal, from Python or over HTTP.", command("tickwheel submit TYPE '{}' --wait"));
  }
  const advice = isSearch(query) ? "A type, tag, key or schedule must match exactly." : "Try another filter.";
  return empty("search", "No job matches", advice, linkButton("Clear the filters", "#/jobs"));
}

function lead(query) {
  if (isRetrying(query)) return "Their latest attempt failed, and another is to come.";
  return isSearch(query) ? "Those that match, newest first." : "Newest first. Those due later are under Scheduled.";
}

function render([page, stats, queues], { query }) {
  const choices = [["", "Recent", stats.total - stats.scheduled], ...STATUSES.map((status) => [status, nameOf(status), stats[status]])];
  // No index has the jobs that await a retry, so they have no count.
  choices.splice(choices.findIndex(([status]) => status === "completed"), 0, ["retrying", "Retrying"]);
  const total = !isSearch(query) && choices.find(([status]) => status === (query.status ?? ""))?.[2];
  return [
    heading("Jobs", {
      lead: lead(query),
      actions: [lookUp("Open by id", jobHref), canWrite() && matchingActions(query.status)],
    }),
    h("div", { class: "job-filters", key: "job-filters" }, jobFilters(queues, query)),
    toolbar(tabs("status", query.status, isSearch(query) ? choices.map(([value, name]) => [value, value ? name : "All"]) : choices, "Status")),
    page.rows.length ? card(null, list(page.rows, query)) : nothing(query, stats),
    pager({ ...page, total }),
  ];
}

export default { title: "Jobs", load, render, refreshMs: paceOfSearch };
