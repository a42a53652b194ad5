import { jobHref, jobsHref } from "../address.js";
import { canWrite, get, getPage, getRows, own, send, v1 } from "../api.js";
import { counted, number } from "../format.js";
import { refresh } from "../live.js";
import { actionButton, confirmed, toast } from "../ui/actions.js";
import { applyFilters, filters, paceOfSearch, queueFilter, typeFilter } from "../ui/fields.js";
import { pager, table } from "../ui/table.js";
import { card, code, count, empty, heading, link, linkButton, moment, notice, toolbar, twoLines } from "../ui/widgets.js";

const COUNTED_AT_ONCE = 10_000;
const AT_ONCE = 2000;

const RETRY = {
  verb: "Retry",
  kind: "primary",
  text: "Each runs again with all its retries.",
  request: async (chosen) => (await send("POST", v1`jobs/dlq/retry`, chosen)).retried_count,
  report: (done) => `${counted(done, "job")} will run again.`,
};
const PURGE = {
  verb: "Purge",
  text: "The payload and history of each job are deleted. This cannot be undone.",
  request: async (chosen) => (await send("POST", v1`jobs/dlq/purge`, { ...chosen, confirm: true })).purged_count,
  report: (done) => `Purged ${counted(done, "dead letter")}.`,
};

const load = ({ query: { queue_name, job_type, offset } }) =>
  Promise.all([getPage(v1`jobs/dlq`, { queue_name, job_type, offset }), getRows(v1`queues`), get(v1`jobs/stats`, { queue_name })]);

/** Each dead letter here is `{id, died_ms}`. Any that has run and died again since is left alone. */
async function actOn(deadLetters, { request, report }) {
  const ids = deadLetters.map(({ id }) => id).sort(); // oldest first, so that jobs of one key keep their order
  const olderThan = new Date(deadLetters.reduce((latest, each) => Math.max(latest, each.died_ms), 0) + 1).toISOString();
  let done = 0;
  try {
    for (let first = 0; first < ids.length; first += AT_ONCE) {
      done += await request({ job_ids: ids.slice(first, first + AT_ONCE), older_than: olderThan });
    }
  } catch (error) {
    if (done) toast("warn", `${report(done)} A request for more of the ${number(ids.length)} then failed.`);
    throw error;
  }
  if (!done) toast("warn", `Nothing was done: ${number(ids.length)} had been retried or purged meanwhile.`);
  else if (done === ids.length) toast("good", report(done));
  else toast("warn", `${report(done)} ${number(ids.length - done)} had been retried or purged meanwhile.`);
}

/** The question comes after the count, and the action is on the very jobs that were counted. */
async function actOnAll(action) {
  const { queue_name, job_type } = applyFilters();
  const address = location.hash;
  const found = await getRows(own`dead-letters`, { queue_name, job_type }, { size: COUNTED_AT_ONCE });
  await refresh();
  if (location.hash !== address) return;
  if (!found.length) return toast("warn", "No dead letter matches.");
  const filter = [job_type && `of type ${job_type}`, queue_name && `on the queue ${queue_name}`].filter(Boolean);
  const what = [counted(found.length, "dead letter"), filter.join(" ") || "of every type and queue"].join(" ");
  const text = `${action.text} Jobs that fail from now on are left alone.`;
  if (await confirmed({ ...action, title: `${action.verb} ${what}?`, text })) await actOn(found, action);
}

const bulkActions = () => [
  actionButton("Retry all", () => actOnAll(RETRY)),
  actionButton("Purge all", () => actOnAll(PURGE), { class: "button careful" }),
];

function rowActions({ id, type, completed_at: diedAt }) {
  const thisOne = [{ id, died_ms: Date.parse(diedAt) }];
  async function purge() {
    if (await confirmed({ ...PURGE, title: `Purge this ${type} job?` })) await actOn(thisOne, PURGE);
  }
  return [
    actionButton("Retry", () => actOn(thisOne, RETRY), { "aria-label": `Retry ${id}` }),
    actionButton("Purge", purge, { class: "button careful", "aria-label": `Purge ${id}` }),
  ];
}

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

const movedNotice = (moved) =>
  notice("info", `${counted(moved, "older dead letter")} moved to Kafka. This list, Retry all and Purge all leave them out. To see or retry one, open it by its id on the Jobs page.`);

function render([page, queues, { moved_dead_letters: moved, deadletter }], { query }) {
  return [
    heading("Dead letters", { lead: ["Jobs that failed for good. Those with a retry left are under ", link("Retrying", jobsHref({ status: "retrying" })), "."], actions: canWrite() && page.rows.length > 0 && bulkActions() }),
    moved > 0 && movedNotice(moved),
    toolbar(filters(queueFilter(queues, query.queue_name), typeFilter(query.job_type))),
    page.rows.length ? card(null, list(page.rows)) : nothing(query),
    pager({ ...page, total: !query.job_type && deadletter }),
  ];
}

export default { title: "Dead letters", load, render, refreshMs: paceOfSearch };
