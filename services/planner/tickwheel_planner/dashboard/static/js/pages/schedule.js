import { hrefWith, jobHref, jobsHref, scheduleHref, workflowHref } from "../address.js";
import { canWrite, get, orError, own, v1 } from "../api.js";
import { h } from "../dom.js";
import { asLocalField, counted, duration, number, sentence, took } from "../format.js";
import { comingRuns } from "../ui/coming-runs.js";
import { explanationCard } from "../ui/explanation.js";
import { filters, input } from "../ui/fields.js";
import { ruleFacts } from "../ui/job-rules.js";
import { backfillButton, deleteButton, pauseButton, triggerButton } from "../ui/schedule-actions.js";
import { outcomeStrip, schedulePill, statusPill } from "../ui/status.js";
import { pager, table } from "../ui/table.js";
import { card, code, columns, facts, heading, json, link, linkButton, muted, notice, padded, time, twoLines } from "../ui/widgets.js";

const STRIP_LENGTH = 60;
const RUNS_A_PAGE = 15;
const JOBS_NAMED = 8;
// The planner sends no more than this.
const MOST_RUNS = 100;

/** `at` in the address is a time with an offset, or one that was typed in the viewer's zone. */
const asked = (query) => (Number.isNaN(Date.parse(query.at)) ? null : new Date(query.at).toISOString());

/** A run's steps name its workflow. Either may no longer be kept. */
async function latestWorkflowId(runs) {
  const run = runs.find((each) => each.started && each.job_id);
  const steps = run ? await orError(get(v1`jobs/${run.job_id}/steps`)) : [];
  return steps instanceof Error ? null : steps.find((step) => step.workflow_id)?.workflow_id;
}

async function load({ parts: [, id], query }) {
  const [page, explanation] = await Promise.all([get(own`schedules/${id}`), orError(get(v1`schedules/${id}/explain`, { at: asked(query) }))]);
  return [page, explanation, page.schedule.workflow && (await latestWorkflowId(page.runs))];
}

function workflowCard({ jobs }, latestId) {
  const names = jobs.slice(0, JOBS_NAMED).map((job) => job.name ?? job.key).join(", ");
  const text = `Each run starts a workflow of ${counted(jobs.length, "job")}: ${names}${jobs.length > JOBS_NAMED ? " and more" : ""}.`;
  return card("Workflow", padded(h("p", null, text)), latestId && link("Open the latest", workflowHref(latestId)));
}

const timePicker = (at) =>
  filters(
    at ? link("Back to the latest", hrefWith({ at: null })) : h("span", null, "Another time"),
    input("at", at && asLocalField(at), { type: "datetime-local", step: 1, "aria-label": "Time to explain", title: "Time to explain" }));

function history(runs, query, jitterMs) {
  if (!runs.length) return card("History", padded(muted("It has not run yet.")));
  const offset = Math.max(0, Number.parseInt(query.offset, 10) || 0);
  const rows = runs.slice(offset, offset + RUNS_A_PAGE);
  function lateMs(run) {
    const sinceMs = Math.max(0, Date.parse(run.started_at) - Date.parse(run.scheduled_at));
    // A triggered run has no jitter.
    return sinceMs < jitterMs ? sinceMs : sinceMs - jitterMs;
  }
  const showExplanation = () => scrollTo(0, 0);
  return card("History", [
    padded(outcomeStrip(runs, STRIP_LENGTH)),
    table(rows, (run) => run.id, [
      ["Due", (run) => (run.job_id ? link(time(run.scheduled_at), jobHref(run.job_id)) : time(run.scheduled_at)), "when"],
      ["Status", (run) => twoLines(statusPill(run.status), run.reason), "prose"],
      ["Last start", (run) => (run.started ? `${duration(lateMs(run))} after due` : muted("–")), "number"],
      ["Took", (run) => (run.started && took(run)) || muted("–"), "number"],
      ["Explain", (run) => h("a", { href: hrefWith({ at: run.scheduled_at, offset: query.offset }), onclick: showExplanation }, "Why?"), "buttons"],
    ]),
    pager({ rows, offset, limit: RUNS_A_PAGE, hasMore: runs.length > offset + RUNS_A_PAGE, total: runs.length }),
  ], runs.length === MOST_RUNS && `The latest ${MOST_RUNS} runs`);
}

const details = (schedule, preview) =>
  facts({
    Expression: code(schedule.cron_expression),
    "Time zone": schedule.timezone,
    "On a short month": schedule.on_short_month === "last" && "Runs on its last day",
    Jitter: preview?.jitter_ms > 0 && `${duration(preview.jitter_ms)}, of up to ${duration(schedule.jitter_seconds * 1000)}`,
    Type: !schedule.workflow && schedule.type,
    Queue: link(schedule.queue_name, jobsHref({ queue_name: schedule.queue_name })),
    ...ruleFacts(schedule),
    Misfire: `${schedule.misfire}, after ${duration(schedule.misfire_grace_seconds * 1000)}`,
    Owner: schedule.owner,
    Runs: number(schedule.run_count),
    Changed: time(schedule.updated_at),
    Id: code(schedule.id),
  });

function render([{ schedule, preview, runs, deletion_warnings: deletionWarnings }, explanation, workflowId], { query }) {
  const edit = linkButton("Edit", `${scheduleHref(schedule.id)}/edit`);
  return [
    heading(schedule.name, {
      parent: { name: "Schedules", href: "#/schedules" },
      badge: schedulePill(schedule),
      lead: [preview?.description, schedule.description].filter(Boolean).join(" · "),
      actions: canWrite() && [triggerButton(schedule), backfillButton(schedule), pauseButton(schedule), edit, deleteButton(schedule, deletionWarnings)],
    }),
    schedule.error && notice("bad", `${sentence(schedule.error)} It makes no jobs until it is declared again.`),
    columns(
      [explanationCard(explanation, timePicker(asked(query))), history(runs, query, preview?.jitter_ms ?? 0)],
      [
        schedule.workflow && workflowCard(schedule.workflow, workflowId),
        preview && card("Next runs", padded(schedule.is_active ? comingRuns(preview) : muted("None while it is paused."))),
        card("Details", details(schedule, preview)),
        schedule.payload_template !== null && card("Payload template", padded(json(schedule.payload_template))),
      ]),
  ];
}

export default { title: "Schedule", load, render };
