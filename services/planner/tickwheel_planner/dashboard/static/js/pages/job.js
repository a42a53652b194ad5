import { jobHref, jobsHref, scheduleHref, workflowHref } from "../address.js";
import { canWrite, get, getRows, orError, send, v1 } from "../api.js";
import { h } from "../dom.js";
import { between, dateTime, sentence, zone } from "../format.js";
import { REFRESH_MS } from "../live.js";
import { following } from "../stream.js";
import { actionButton, confirmed, toast } from "../ui/actions.js";
import { explanationCard } from "../ui/explanation.js";
import { field, input } from "../ui/fields.js";
import { freeKeyButton, freeKeyField } from "../ui/idempotency-keys.js";
import { dependencyCards } from "../ui/job-dependencies.js";
import { loadLog, logCard, progressCard } from "../ui/job-log.js";
import { ruleFacts, STARTER_TYPE } from "../ui/job-rules.js";
import { clearStepsButton, signal, stepsCard } from "../ui/job-steps.js";
import { priorityField } from "../ui/matching-jobs.js";
import { jobPill, nameOf, statusPill, toneOf } from "../ui/status.js";
import { card, code, columns, facts, heading, json, link, muted, notice, padded, time } from "../ui/widgets.js";

const PARENT = { name: "Jobs", href: "#/jobs" };
const EVENTS_AT_ONCE = 500;
const MANY_LINKS = 500;

async function load({ parts: [, id], query }) {
  const history = getRows(v1`jobs/${id}/history`, {}, { size: EVENTS_AT_ONCE });
  const requests = [get(v1`jobs/${id}`), history, get(v1`jobs/${id}/attempts`), get(v1`jobs/${id}/explain`)];
  const waits = [get(v1`jobs/${id}/steps`), get(v1`jobs/${id}/dependencies`)];
  const [job, events, attempts, explanation, steps, links] = await Promise.all([...requests, ...waits].map(orError));
  if (job.status === 404 && !(explanation instanceof Error)) return { id, explanation };
  const failure = [job, events, attempts].find((reply) => reply instanceof Error);
  if (failure) throw failure;
  // The log is read after the job, so that one that has ended is shown with all its lines.
  return { job, events, attempts, explanation, steps, links, log: await loadLog(id, query) };
}

async function cancel(job) {
  const isRunning = job.status === "processing";
  const text = isRunning ? "It is running. Its handler is told to stop, and may have done part of its work." : "It will not run.";
  const fields = job.idempotency_key && freeKeyField("Free its idempotency key");
  const answers = await confirmed({ title: `Cancel this ${job.type} job?`, text, verb: "Cancel the job", fields });
  if (!answers) return;
  await send("DELETE", v1`jobs/${job.id}?force=${isRunning}&free_idempotency_key=${"free" in answers}`);
  toast("good", isRunning ? "The job has been told to stop." : "Cancelled the job.");
}

async function retry(job) {
  await send("POST", v1`jobs/${job.id}/retry`);
  toast("good", "The job will run again.");
}

async function reprioritise(job) {
  const question = { title: `Reprioritise this ${job.type} job?`, text: "It never starts before its time.", verb: "Reprioritise", kind: "primary" };
  const answers = await confirmed({ ...question, fields: priorityField(job.priority) });
  if (!answers) return;
  await send("PUT", v1`jobs/${job.id}/priority`, { priority: Number(answers.priority) });
  toast("good", `The job has the priority ${answers.priority}.`);
}

async function reschedule(job) {
  const fields = field("New time", input("at", null, { type: "datetime-local", step: 1 }), `In ${zone}. Leave it empty for now.`);
  const text = `It is due at ${dateTime(job.next_attempt_at)}.`;
  const answers = await confirmed({ title: `Reschedule this ${job.type} job?`, text, verb: "Reschedule", kind: "primary", fields });
  if (!answers) return;
  // Any time in the past means now, whatever this computer's clock says.
  await send("POST", v1`jobs/${job.id}/reschedule`, { scheduled_at: new Date(answers.at || 1000).toISOString() });
  toast("good", "Rescheduled the job.");
}

const isSuspended = (attempts) => attempts.at(-1)?.status === "suspended";

function actions(job, attempts, steps) {
  if (job.status === "deadletter") return [clearStepsButton(job, steps), actionButton("Retry", () => retry(job), { key: "retry", class: "button primary" })];
  return [
    freeKeyButton(job),
    !job.completed_at && job.type !== STARTER_TYPE && actionButton("Send a signal", () => signal(job, steps), { key: "signal" }),
    job.next_attempt_at && !isSuspended(attempts) && actionButton("Reschedule", () => reschedule(job), { key: "reschedule" }),
    job.next_attempt_at && actionButton("Reprioritise", () => reprioritise(job), { key: "reprioritise" }),
    !job.completed_at && actionButton("Cancel", () => cancel(job), { key: "cancel", class: "button careful" }),
  ];
}

function timeline(events) {
  function entry({ id, event_type: type, created_at: at, worker_id: worker, details }, place) {
    const { attempt, error, reason, cleared_steps: steps, ...others } = details;
    const cleared = steps && `cleared ${steps === "all" ? "all steps" : steps.join(", ")}`;
    const untold = Object.entries(others).filter(([name, value]) => name !== "caused_by" || !reason?.includes(value));
    const rest = untold.map(([name, value]) => `${name.replaceAll("_", " ")} ${name.endsWith("_at") ? dateTime(value) : value}`);
    const notes = type === "started" ? [`Attempt ${attempt} on ${worker}`] : [error, reason, cleared, ...rest].filter(Boolean);
    return h("li", { key: id, class: toneOf(type) },
      h("strong", null, nameOf(type)),
      muted(place > 0 && `+${between(events[place - 1].created_at, at)} · `, time(at)),
      notes.length > 0 && h("small", null, notes.join(" · ")));
  }
  return card("Timeline", h("ol", { class: "timeline" }, events.map(entry)));
}

function attemptList(attempts) {
  const labelled = (title, text) => text && [h("h3", null, title), h("pre", { class: "from-the-end", tabindex: 0 }, text)];
  const entry = (attempt, place) =>
    h("details", { key: attempt.attempt, class: "attempt", open: place === 0 },
      h("summary", null,
        h("strong", null, `Attempt ${attempt.attempt}`),
        statusPill(attempt.status),
        muted(between(attempt.started_at, attempt.finished_at))),
      padded(
        muted("Started ", time(attempt.started_at), " on ", code(attempt.worker)),
        attempt.error && (["suspended", "postponed"].includes(attempt.status) ? notice("info", sentence(attempt.error)) : notice("bad", attempt.error)),
        labelled("Traceback", attempt.traceback),
        labelled("Output", attempt.output)));
  return card("Attempts", attempts.length ? attempts.toReversed().map(entry) : padded(muted("It has not started.")));
}

const details = (job) =>
  facts({
    Queue: link(job.queue_name, jobsHref({ queue_name: job.queue_name })),
    Schedule: job.schedule && link(job.schedule, scheduleHref(job.schedule_id)),
    Workflow: job.workflow_id && link(code(job.workflow_id), workflowHref(job.workflow_id)),
    "Name in it": job.workflow_id && job.name,
    Parent: job.parent_job_id && link(code(job.parent_job_id), jobHref(job.parent_job_id)),
    Created: time(job.created_at),
    Due: time(job.scheduled_at),
    [job.attempt ? "Next attempt" : "Starts"]: job.next_attempt_at && job.next_attempt_at !== job.scheduled_at && time(job.next_attempt_at),
    Expires: job.expires_at && time(job.expires_at),
    Ended: job.completed_at && time(job.completed_at),
    "Idempotency key": job.idempotency_key && code(job.idempotency_key),
    ...ruleFacts(job),
  });

function render({ id, job, events, attempts, explanation, steps, links, log }) {
  if (!job) {
    return [
      heading("Job", { parent: PARENT, lead: code(id) }),
      notice("info", "This job is no longer stored. What follows is from the audit log."),
      explanationCard(explanation),
    ];
  }
  // Whoever opens a job that has failed is looking for the traceback.
  const hasFailed = job.retrying || ["failed", "lease_lost"].includes(attempts.at(-1)?.status);
  return [
    heading(job.type, { parent: PARENT, badge: jobPill(job), lead: code(job.id), actions: canWrite() && actions(job, attempts, steps) }),
    columns(
      [hasFailed && attemptList(attempts), explanationCard(explanation), progressCard(job), logCard(log), stepsCard(job, steps), timeline(events), !hasFailed && attemptList(attempts)],
      [
        card("Details", details(job)),
        dependencyCards(links),
        card("Payload", padded(json(job.payload))),
        job.status === "completed" && card("Result", padded(json(job.result))),
      ]),
  ];
}

function refreshMs({ job, links }) {
  // Reading from Kafka is slow, and an ended job does not change by itself.
  if (!job || job.moved) return null;
  // The planner reads every dependency and dependant for each refresh.
  const isWide = !(links instanceof Error) && links.dependencies.length + links.dependents.length > MANY_LINKS;
  return isWide ? 5 * REFRESH_MS : REFRESH_MS;
}

export default following("job_id", { title: "Job", load, render, refreshMs });
