import { scheduleHref } from "../address.js";
import { canWrite, getPage, getRows, orError, own, v1 } from "../api.js";
import { counted, sentence } from "../format.js";
import { REFRESH_MS } from "../live.js";
import { filterAsYouType, filters, queueFilter, sortChoice } from "../ui/fields.js";
import { icon } from "../ui/icons.js";
import { pauseButton, triggerButton } from "../ui/schedule-actions.js";
import { outcomeStrip, schedulePill } from "../ui/status.js";
import { pager, table } from "../ui/table.js";
import { card, code, command, empty, heading, link, linkButton, moment, muted, notice, tabs, toolbar, twoLines } from "../ui/widgets.js";

const STRIP_LENGTH = 16;
const STATES = [["", "All"], ["true", "Active"], ["false", "Paused"]];
const SORTS = [["", "Newest first"], ["name", "By name"], ["next_run", "Soonest first"]];

async function load({ query: { is_active, queue_name, q, sort, offset } }) {
  const [page, queues] = await Promise.all([orError(getPage(own`schedules`, { is_active, queue_name, q, sort, offset })), getRows(v1`queues`)]);
  // A refusal is shown under the filters, which are the way out of it.
  if (page instanceof Error && page.status !== 422) throw page;
  return [page, queues];
}

const list = (views) =>
  table(views, ({ schedule }) => schedule.id, [
    ["Schedule", ({ schedule }) => twoLines(link(schedule.name, scheduleHref(schedule.id)), `${schedule.workflow ? "a workflow" : schedule.type} on ${schedule.queue_name}`), "name"],
    ["Timing", ({ schedule, preview }) => twoLines(preview?.description ?? schedule.error, code(schedule.cron_expression)), "prose"],
    ["Status", ({ schedule }) => schedulePill(schedule)],
    ["Next run", ({ schedule }) => moment(schedule.next_run_at), "when"],
    ["Recent runs", ({ runs }) => outcomeStrip(runs, STRIP_LENGTH)],
    canWrite() && ["Actions", ({ schedule }) => [triggerButton(schedule), pauseButton(schedule)], "buttons"],
  ]);

function nothing(query) {
  if (Object.keys(query).length) return empty("search", "No schedule matches", "Try another filter.", linkButton("Show all", "#/schedules"));
  return empty("schedules", "No schedules yet",
    "A schedule makes jobs by a cron expression or an interval. Create one here, declare it in your app, or bring a crontab.",
    command("tickwheel import crontab.txt"));
}

function render([page, queues], { query }) {
  return [
    heading("Schedules", {
      lead: "What runs by the clock, and how it has been going.",
      actions: canWrite() && linkButton([icon("plus"), "New schedule"], "#/new-schedule", "primary"),
    }),
    toolbar(
      filters(filterAsYouType("Filter by name", query.q), queueFilter(queues, query.queue_name), sortChoice(query.sort, SORTS)),
      page.total > 0 && muted(counted(page.total, "schedule")),
      tabs("is_active", query.is_active, STATES, "Status")),
    page instanceof Error ? notice("warn", sentence(page.message)) : [page.rows.length ? card(null, list(page.rows)) : nothing(query), pager(page)],
  ];
}

/** A filter or a sort reads through every schedule. */
const refreshMs = (_, { query }) => (query.q || query.sort ? 5 * REFRESH_MS : REFRESH_MS);

export default { title: "Schedules", load, render, refreshMs };
