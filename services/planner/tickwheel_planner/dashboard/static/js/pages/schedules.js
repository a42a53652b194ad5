import { scheduleHref } from "../address.js";
import { canWrite, getPage, getRows, own, v1 } from "../api.js";
import { filters, lookUp, queueFilter } from "../ui/fields.js";
import { icon } from "../ui/icons.js";
import { pauseButton, triggerButton } from "../ui/schedule-actions.js";
import { outcomeStrip, schedulePill } from "../ui/status.js";
import { pager, table } from "../ui/table.js";
import { card, code, command, empty, heading, link, linkButton, moment, tabs, toolbar, twoLines } from "../ui/widgets.js";

const STRIP_LENGTH = 16;
const STATES = [["", "All"], ["true", "Active"], ["false", "Paused"]];

const load = ({ query: { is_active, queue_name, offset } }) =>
  Promise.all([getPage(own`schedules`, { is_active, queue_name, offset }), getRows(v1`queues`)]);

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
      actions: [lookUp("Open by name", scheduleHref), canWrite() && linkButton([icon("plus"), "New schedule"], "#/new-schedule", "primary")],
    }),
    toolbar(tabs("is_active", query.is_active, STATES, "Status"), filters(queueFilter(queues, query.queue_name))),
    page.rows.length ? card(null, list(page.rows)) : nothing(query),
    pager(page),
  ];
}

export default { title: "Schedules", load, render };
