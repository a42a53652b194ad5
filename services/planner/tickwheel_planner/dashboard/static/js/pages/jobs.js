import { hrefWith, jobHref } from "../address.js";
import { get, getPage, getRows, v1 } from "../api.js";
import { between } from "../format.js";
import { filters, lookUp, paceOfSearch, queueFilter, typeFilter } from "../ui/fields.js";
import { nameOf, statusPill } from "../ui/status.js";
import { pager, table } from "../ui/table.js";
import { card, code, command, count, empty, heading, link, linkButton, moment, muted, tabs, toolbar, twoLines } from "../ui/widgets.js";

const STATUSES = ["scheduled", "pending", "processing", "completed", "deadletter", "cancelled", "skipped"];
// With scheduled jobs among them, those due furthest off would come first and bury what is happening now.
const RECENT = STATUSES.filter((status) => status !== "scheduled").join();

const load = ({ query: { status, queue_name, job_type, offset } }) =>
  Promise.all([
    getPage(v1`jobs`, { status: status ?? RECENT, queue_name, job_type, offset }),
    get(v1`jobs/stats`, { queue_name }),
    getRows(v1`queues`),
  ]);

const hasRun = (job) => job.started_at && (job.completed_at || job.status === "processing");

const list = (jobs) =>
  table(jobs, (job) => job.id, [
    ["Job", (job) => twoLines(link(job.type, jobHref(job.id)), code(job.id)), "name"],
    ["Status", (job) => twoLines(statusPill(job.status), job.status !== "completed" && (job.reason ?? job.last_error)), "prose"],
    ["Queue", (job) => twoLines(job.queue_name, job.schedule && `by ${job.schedule}`)],
    ["Due", (job) => moment(job.next_attempt_at ?? job.scheduled_at), "when"],
    ["Attempts", (job) => count(job.attempt, job.attempt > 1 ? "warn" : ""), "number"],
    ["Took", (job) => (hasRun(job) ? between(job.started_at, job.completed_at) : muted("–")), "number"],
  ]);

function nothing(query, stats) {
  if (!query.status && stats.scheduled) {
    const showThem = linkButton("Show scheduled jobs", hrefWith({ status: "scheduled" }));
    return empty("jobs", "Nothing recent", "Jobs that are due later are listed apart.", showThem);
  }
  if (!Object.keys(query).length) {
    return empty("jobs", "No jobs yet", "Submit one from a terminal, from Python or over HTTP.", command("tickwheel submit TYPE '{}' --wait"));
  }
  const advice = query.job_type ? "A type must match exactly." : "Try another filter.";
  return empty("search", "No job matches", advice, linkButton("Clear the filters", "#/jobs"));
}

function render([page, stats, queues], { query }) {
  const choices = [["", "Recent", stats.total - stats.scheduled], ...STATUSES.map((status) => [status, nameOf(status), stats[status]])];
  return [
    heading("Jobs", {
      lead: "Newest first. Those due later are under Scheduled.",
      actions: [filters(queueFilter(queues, query.queue_name), typeFilter(query.job_type)), lookUp("Open by id", jobHref)],
    }),
    toolbar(tabs("status", query.status, choices, "Status")),
    page.rows.length ? card(null, list(page.rows)) : nothing(query, stats),
    pager(page),
  ];
}

export default { title: "Jobs", load, render, refreshMs: paceOfSearch };
