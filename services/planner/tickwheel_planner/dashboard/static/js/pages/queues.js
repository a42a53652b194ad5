import { jobsHref } from "../address.js";
import { canWrite, getPage, own, send, v1, viewer, withQuery } from "../api.js";
import { currentAttention } from "../attention.js";
import { duration, number } from "../format.js";
import { actionButton, confirmed, toast } from "../ui/actions.js";
import { field, input, select } from "../ui/fields.js";
import { toneOfProblem } from "../ui/problems.js";
import { pager, table } from "../ui/table.js";
import { card, count, empty, heading, link, muted, pill, twoLines } from "../ui/widgets.js";

// These problems keep a queue's jobs from starting, although something serves it.
const STATES = {
  no_dispatcher: "No dispatcher",
  jobs_overdue: "Overdue",
  queue_unserved: "Unserved",
  unknown_type: "Unknown type",
  jobs_waiting: "Behind",
  jobs_held: "Held back",
};

const load = ({ query: { offset } }) => Promise.all([getPage(own`queues`, { offset }), currentAttention()]);

async function pause(name) {
  const answer = await confirmed({
    title: `Pause ${name}?`,
    text: "Running jobs finish. No other job of this queue starts until it is resumed.",
    fields: field("Reason (optional)", input("reason", null, { maxlength: 1000 })),
    verb: "Pause",
    kind: "primary",
  });
  if (!answer) return;
  await send("POST", v1`queues/${name}/pause`, { reason: answer.reason.trim() || null });
  toast("good", `Paused ${name}.`);
}

async function resume(name) {
  await send("POST", v1`queues/${name}/resume`);
  toast("good", `Resumed ${name}.`);
}

function pauseButton({ queue: { queue_name: name, paused } }) {
  const [verb, act] = paused ? ["Resume", resume] : ["Pause", pause];
  return actionButton(verb, () => act(name), { "aria-label": `${verb} ${name}` });
}

const IF_IN_USE = [["", "Keep the queue"], ["true", "Delete them too, and stop running jobs"]];

function deleteButton({ queue: { queue_name: name } }) {
  async function remove() {
    const answer = await confirmed({
      title: `Delete ${name}?`,
      text: "Its settings, finished jobs and dead letters go with it. This cannot be undone.",
      fields: field("If it has unfinished jobs or schedules", select("delete_jobs", "", IF_IN_USE)),
      verb: "Delete",
    });
    if (!answer) return;
    await send("DELETE", withQuery(v1`queues/${name}`, answer));
    toast("good", `Deleted ${name}.`);
  }
  return actionButton("Delete", remove, { class: "button careful", "aria-label": `Delete ${name}` });
}

function state({ queue, workers }, { problems, isUnknown }) {
  if (queue.paused) return twoLines(pill("warn", "Paused"), queue.pause_reason);
  // Dispatchers serve the queue of webhooks' deliveries.
  if (!workers && queue.queue_name !== "tickwheel.webhooks") return twoLines(pill("bad", "Unserved"), `Start an executor with --queue ${queue.queue_name}`);
  const isOfQueue = ({ tenant, queue_name: name }) => !tenant || (tenant === viewer.tenant && name === queue.queue_name);
  const problem = problems.find((each) => each.kind in STATES && isOfQueue(each));
  if (problem) return twoLines(pill(toneOfProblem(problem), STATES[problem.kind]), problem.kind === "unknown_type" ? problem.title : problem.cause);
  if (isUnknown || problems.some((each) => each.kind === "redis_away")) return pill("quiet", "Unknown");
  return twoLines(pill("good", "Served"), queue.rate_limit && `At most ${number(queue.rate_limit)} a second`);
}

const list = (views, attention) =>
  table(views, ({ queue }) => queue.id, [
    ["Queue", ({ queue: { queue_name } }) => link(queue_name, jobsHref({ queue_name })), "name"],
    ["Status", (view) => state(view, attention), "prose"],
    ["Workers", ({ workers }) => count(workers), "number"],
    ["Scheduled", ({ counts }) => count(counts.scheduled), "number"],
    ["Pending", ({ counts }) => count(counts.pending), "number"],
    ["Oldest", ({ counts }) => (counts.oldest_pending_ms ? duration(counts.oldest_pending_ms) : muted("–")), "number"],
    ["Processing", ({ counts }) => count(counts.processing), "number"],
    ["Completed", ({ counts }) => count(counts.completed), "number"],
    ["Dead", ({ counts }) => count(counts.deadletter, "bad"), "number"],
    canWrite() && ["Actions", (view) => [pauseButton(view), deleteButton(view)], "buttons"],
  ]);

const render = ([page, attention]) => [
  heading("Queues", { lead: "Where jobs wait for an executor or an HTTP worker." }),
  page.rows.length ? card(null, list(page.rows, attention)) : empty("queues", "No queues yet", "A queue is made when a job or a schedule first names it."),
  pager(page),
];

export default { title: "Queues", load, render };
