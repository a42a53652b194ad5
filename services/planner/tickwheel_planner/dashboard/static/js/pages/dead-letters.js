import { jobHref } from "../address.js";
import { canWrite, get, getPage, send, v1 } from "../api.js";
import { counted } from "../format.js";
import { actionButton, confirmed, toast } from "../ui/actions.js";
import { filters, paceOfSearch, queueFilter, typeFilter } from "../ui/fields.js";
import { pager, table } from "../ui/table.js";
import { card, code, count, empty, heading, link, linkButton, moment, toolbar, twoLines } from "../ui/widgets.js";

const load = ({ query: { queue_name, job_type, offset } }) =>
  Promise.all([getPage(v1`jobs/dlq`, { queue_name, job_type, offset }), get(v1`queues`, { limit: 100 })]);

async function retry(filter) {
  const { retried_count: done } = await send("POST", v1`jobs/dlq/retry`, filter);
  toast("good", `${counted(done, "job")} will run again.`);
}

async function purge(filter, what) {
  const text = "The payload and history of each job are deleted. This cannot be undone.";
  if (!(await confirmed({ title: `Purge ${what}?`, text, verb: "Purge" }))) return;
  const { purged_count: done } = await send("POST", v1`jobs/dlq/purge`, { ...filter, confirm: true });
  toast("good", `Purged ${counted(done, "dead letter")}.`);
}

function bulkActions({ queue_name, job_type: type }) {
  const filter = { queue_name, type };
  const what = ["all dead letters", type && `of type ${type}`, queue_name && `on ${queue_name}`].filter(Boolean).join(" ");
  async function retryAll() {
    const text = "Each runs again with all its retries, up to 10,000 at a time.";
    if (await confirmed({ title: `Retry ${what}?`, text, verb: "Retry", kind: "primary" })) await retry(filter);
  }
  return [actionButton("Retry all", retryAll), actionButton("Purge all", () => purge(filter, what), { class: "button careful" })];
}

const rowActions = ({ id, type }) => [
  actionButton("Retry", () => retry({ job_ids: [id] }), { "aria-label": `Retry ${id}` }),
  actionButton("Purge", () => purge({ job_ids: [id] }, `this ${type} job`), { class: "button careful", "aria-label": `Purge ${id}` }),
];

const list = (jobs) =>
  table(jobs, (job) => job.id, [
    ["Job", (job) => twoLines(link(job.type, jobHref(job.id)), code(job.id)), "name"],
    ["Error", (job) => twoLines(job.last_error ?? job.reason, job.last_error && job.reason?.replace(`: ${job.last_error}`, "")), "prose"],
    ["Queue", (job) => job.queue_name],
    ["Attempts", (job) => count(job.attempt), "number"],
    ["Gave up", (job) => moment(job.completed_at), "when"],
    canWrite() && ["Actions", rowActions, "buttons"],
  ]);

function nothing(query) {
  if (Object.keys(query).length) return empty("search", "No dead letter matches", "Try another filter.", linkButton("Show all", "#/dead-letters"));
  return empty("good", "No dead letters", "A job that runs out of retries, or aborts, waits here for you to retry or purge it.");
}

function render([page, queues], { query }) {
  return [
    heading("Dead letters", { lead: "Jobs that failed for good.", actions: canWrite() && page.rows.length > 0 && bulkActions(query) }),
    toolbar(filters(queueFilter(queues, query.queue_name), typeFilter(query.job_type))),
    page.rows.length ? card(null, list(page.rows)) : nothing(query),
    pager(page),
  ];
}

export default { title: "Dead letters", load, render, refreshMs: paceOfSearch };
