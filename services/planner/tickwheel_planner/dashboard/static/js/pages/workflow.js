import { hrefWith, jobHref } from "../address.js";
import { canWrite, get, send, v1 } from "../api.js";
import { h } from "../dom.js";
import { between, counted, number, took } from "../format.js";
import { following } from "../stream.js";
import { actionButton, confirmed, toast } from "../ui/actions.js";
import { statusCounts, urgentFirst } from "../ui/status-counts.js";
import { nameOf, statusPill } from "../ui/status.js";
import { pager, table } from "../ui/table.js";
import { card, code, columns, count, facts, heading, json, link, muted, padded, tabs, time, twoLines } from "../ui/widgets.js";
import { groupName, workflowGraph } from "../ui/workflow-graph.js";
import { fold } from "../ui/workflow-layout.js";

const PARENT = { name: "Workflows", href: "#/workflows" };
const JOBS_A_PAGE = 15;
// A workflow with more jobs than this costs the planner too much to send at every refresh.
const MOST_SENT_ALWAYS = 500;
const CHANGED_MS = 10_000;
const UNCHANGED_MS = 30_000;

/** The latest reply that had the jobs: `{workflow, nodes, at}`. */
let drawn = null;

const hasEnded = (workflow) => !["pending", "running"].includes(workflow.status);
const tally = (workflow) => [workflow.completed_jobs, workflow.failed_jobs, workflow.skipped_jobs, workflow.cancelled_jobs].join();

function isOutOfDate({ workflow, at }, latest) {
  if (workflow.status !== latest.status || workflow.completed_at !== latest.completed_at) return true;
  // A job that starts changes no count, so a running workflow is read again in the end.
  return !hasEnded(latest) && Date.now() - at > (tally(workflow) === tally(latest) ? UNCHANGED_MS : CHANGED_MS);
}

async function load({ parts: [, id] }) {
  const last = drawn;
  if (last?.workflow.id === id && last.workflow.total_jobs > MOST_SENT_ALWAYS) {
    const latest = await get(v1`workflows/${id}`, { jobs: false });
    if (!isOutOfDate(last, latest)) return { ...last, workflow: { ...latest, jobs: last.workflow.jobs } };
  }
  const workflow = await get(v1`workflows/${id}`, { brief: true });
  return (drawn = { workflow, nodes: fold(workflow.jobs), at: Date.now() });
}

async function cancel(workflow) {
  const text = "Jobs that have not started will not run. Running ones are told to stop, and may have done part of their work.";
  if (!(await confirmed({ title: `Cancel the workflow ${workflow.name}?`, text, verb: "Cancel the workflow" }))) return;
  await send("POST", v1`workflows/${workflow.id}/cancel`);
  drawn = null;
  toast("good", "Cancelled the workflow.");
}

async function retry(workflow) {
  const text = `${counted(workflow.total_jobs - workflow.completed_jobs, "job")} that did not complete will run. What has completed is kept.`;
  if (!(await confirmed({ title: `Retry the workflow ${workflow.name}?`, text, verb: "Retry", kind: "primary" }))) return;
  await send("POST", v1`workflows/${workflow.id}/retry`);
  drawn = null;
  toast("good", "The workflow goes on from the failure.");
}

function actions(workflow) {
  if (!hasEnded(workflow)) return actionButton("Cancel", () => cancel(workflow), { key: "cancel", class: "button careful" });
  return workflow.status !== "completed" && actionButton("Retry from the failure", () => retry(workflow), { key: "retry", class: "button primary" });
}

function jobList(jobs, group, query) {
  const matching = urgentFirst(query.status ? jobs.filter((job) => job.status === query.status) : jobs);
  const offset = Math.max(0, Number.parseInt(query.offset, 10) || 0);
  const rows = matching.slice(offset, offset + JOBS_A_PAGE);
  const choices = [["", "All", jobs.length], ...statusCounts(jobs).map(([status, total]) => [status, nameOf(status), total])];
  return card("Jobs", [
    h("div", { class: "padded member-tabs", tabindex: -1 }, tabs("status", query.status, choices, "Status")),
    rows.length
      ? table(rows, (job) => job.id, [
        ["Job", (job) => twoLines(link(job.name, jobHref(job.id)), job.type), "name"],
        ["Status", (job) => twoLines(statusPill(job.status), job.reason), "prose"],
        ["Attempts", (job) => count(job.attempt), "number"],
        ["Took", (job) => took(job) ?? muted("–"), "number"],
      ])
      : padded(muted("No job matches.")),
    pager({ rows, offset, limit: JOBS_A_PAGE, hasMore: matching.length > offset + JOBS_A_PAGE, total: matching.length }),
  ], group && [`Only ${groupName(group)} · `, link("Show all", hrefWith({ group: null }))]);
}

/** The list may be below the screen, and the keyboard would have to pass every node to reach it. */
const showJobList = () => document.querySelector(".member-tabs").focus();

const details = (workflow) =>
  facts({
    Completed: `${number(workflow.completed_jobs)} of ${counted(workflow.total_jobs, "job")}`,
    "Started by": workflow.parent_job_id && link(code(workflow.parent_job_id), jobHref(workflow.parent_job_id)),
    Created: time(workflow.created_at),
    Ended: workflow.completed_at && time(workflow.completed_at),
    Took: workflow.completed_at && between(workflow.created_at, workflow.completed_at),
    Id: code(workflow.id),
  });

function render({ workflow, nodes, at }, { query }) {
  const group = nodes.find((node) => node.id === query.group);
  const isDelayed = workflow.total_jobs > MOST_SENT_ALWAYS && !hasEnded(workflow);
  return [
    heading(workflow.name, { parent: PARENT, badge: statusPill(workflow.status), lead: workflow.description, actions: canWrite() && actions(workflow) }),
    card("Graph", workflowGraph(nodes, group, showJobList), isDelayed && ["As of ", time(new Date(at).toISOString())]),
    columns(
      jobList((group ?? workflow).jobs, group, query),
      [card("Details", details(workflow)), workflow.metadata !== null && card("Metadata", padded(json(workflow.metadata)))]),
  ];
}

export default following("workflow_id", { title: "Workflow", load, render });
