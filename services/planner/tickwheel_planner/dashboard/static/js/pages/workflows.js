import { workflowHref } from "../address.js";
import { getPage, v1 } from "../api.js";
import { between, number } from "../format.js";
import { lookUp } from "../ui/fields.js";
import { countText, shareBar } from "../ui/status-counts.js";
import { nameOf, statusPill } from "../ui/status.js";
import { pager, table } from "../ui/table.js";
import { card, code, empty, heading, link, linkButton, moment, muted, tabs, toolbar, twoLines } from "../ui/widgets.js";

const STATUSES = ["pending", "running", "completed", "failed", "cancelled"];

const load = ({ query }) => getPage(v1`workflows`, { status: query.status, offset: query.offset });

function progress(workflow) {
  const { total_jobs: total, completed_jobs: completed } = workflow;
  const others = [["deadletter", workflow.failed_jobs], ["skipped", workflow.skipped_jobs], ["cancelled", workflow.cancelled_jobs]].filter(([, count]) => count);
  const unfinished = others.reduce((rest, [, count]) => rest - count, total - completed);
  return twoLines(
    shareBar([["completed", completed], ...others, ["unfinished", unfinished]]),
    [`${number(completed)} of ${number(total)} completed`, ...others.map(countText)].join(", "));
}

const list = (workflows) =>
  table(workflows, (workflow) => workflow.id, [
    ["Workflow", (workflow) => twoLines(link(workflow.name, workflowHref(workflow.id)), code(workflow.id)), "name"],
    ["Status", (workflow) => statusPill(workflow.status)],
    ["Jobs", progress, "prose"],
    ["Created", (workflow) => moment(workflow.created_at), "when"],
    ["Took", (workflow) => (workflow.completed_at ? between(workflow.created_at, workflow.completed_at) : muted("–")), "number"],
  ]);

const nothing = (query) =>
  Object.keys(query).length
    ? empty("search", "No workflow matches", "Try another filter.", linkButton("Clear the filters", "#/workflows"))
    : empty("workflows", "No workflows yet", ["A workflow is jobs that depend on each other. Submit one with ", code("client.submit_workflow"), ", or give one to a schedule."]);

const render = (page, { query }) => [
  heading("Workflows", { lead: "Newest first.", actions: lookUp("Open by id", workflowHref) }),
  toolbar(tabs("status", query.status, [["", "All"], ...STATUSES.map((status) => [status, nameOf(status)])], "Status")),
  page.rows.length ? card(null, list(page.rows)) : nothing(query),
  pager(page),
];

export default { title: "Workflows", load, render };
