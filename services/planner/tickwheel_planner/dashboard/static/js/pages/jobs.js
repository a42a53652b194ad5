import { hrefWith, jobHref } from "../address.js";
import { canWrite, get, getPage, getRows, v1 } from "../api.js";
import { h } from "../dom.js";
import { between } from "../format.js";
import { lookUp, paceOfSearch } from "../ui/fields.js";
import { jobFilters, wanted } from "../ui/job-filters.js";
import { matchingActions } from "../ui/matching-jobs.js";
import { nameOf, statusPill } from "../ui/status.js";
import { pager, table } from "../ui/table.js";
import { card, code, command, count, empty, heading, link, linkButton, moment, muted, tabs, toolbar, twoLines } from "../ui/widgets.js";

const STATUSES = ["scheduled", "pending", "processing", "completed", "deadletter", "cancelled", "skipped"];
// With scheduled jobs among them, those due furthest off would come first and bury what is happening now.
const RECENT = STATUSES.filter((status) => status !== "scheduled").join();

/** The tabs' counts know only the queue. Under any other filter they are left out, and the first tab has every status. */
const isSearch = (query) => Object.keys(wanted(query)).some((name) => name !== "queue_name");

const load = ({ query }) =>
  Promise.all([
    getPage(v1`jobs`, { ...wanted(query), status: query.status ?? (isSearch(query) ? null : RECENT), offset: query.offset }),
    get(v1`jobs/stats`, { queue_name: query.queue_name }),
    getRows(v1`queues`),
  ]);

const hasRun = (job) => job.started_at && (job.completed_at || job.status === "processing");
// A job that waits inside its handler starts several times with nothing amiss.
const hasGoneWrong = (job) => job.attempt > 1 && (job.last_error || job.retry_count || job.lost_leases);

const list = (jobs) =>
  table(jobs, (job) => job.id, [
    ["Job", (job) => twoLines(link(job.type, jobHref(job.id)), code(job.id)), "name"],
    ["Status", (job) => twoLines(statusPill(job.status), job.status !== "completed" && (job.reason ?? job.last_error)), "prose"],
    ["Queue", (job) => twoLines(job.queue_name, [job.schedule && `by ${job.schedule}`, job.priority && `priority ${job.priority}`].filter(Boolean).join(", "))],
    ["Due", (job) => moment(job.next_attempt_at ?? job.scheduled_at), "when"],
    ["Attempts", (job) => count(job.attempt, hasGoneWrong(job) ? "warn" : ""), "number"],
    ["Took", (job) => (hasRun(job) ? between(job.started_at, job.completed_at) : muted("–")), "number"],
  ]);

function nothing(query, stats) {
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

function render([page, stats, queues], { query }) {
  const choices = [["", "Recent", stats.total - stats.scheduled], ...STATUSES.map((status) => [status, nameOf(status), stats[status]])];
  return [
    heading("Jobs", {
      lead: isSearch(query) ? "Those that match, newest first." : "Newest first. Those due later are under Scheduled.",
      actions: [lookUp("Open by id", jobHref), canWrite() && matchingActions(query.status)],
    }),
    h("div", { class: "job-filters", key: "job-filters" }, jobFilters(queues, query)),
    toolbar(tabs("status", query.status, isSearch(query) ? choices.map(([value, name]) => [value, value ? name : "All"]) : choices, "Status")),
    page.rows.length ? card(null, list(page.rows)) : nothing(query, stats),
    pager(page),
  ];
}

export default { title: "Jobs", load, render, refreshMs: paceOfSearch };
