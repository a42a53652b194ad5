import { currentAddress, hrefWith, jobsHref, scheduleHref } from "../address.js";
import { get, v1, withQuery } from "../api.js";
import { areFiguresStalled, currentAttention } from "../attention.js";
import { h } from "../dom.js";
import { counted, number, percent, weekdayTime, zone } from "../format.js";
import { filters, select } from "../ui/fields.js";
import { table } from "../ui/table.js";
import { card, count, empty, heading, link, linkButton, muted, notice, tabs, tiles, toolbar } from "../ui/widgets.js";

const GROUPINGS = [["schedule", "By schedule"], ["type", "By job type"]];
const MONTHS_KEPT = 13;
const ROWS_A_PAGE = 500;
const monthName = new Intl.DateTimeFormat(undefined, { year: "numeric", month: "long", timeZone: "UTC" });

async function load(address) {
  // Here a page begins after a name. It is kept in `offset`, which a change of filter clears.
  const { month, by, offset: after } = address.query;
  const read = (by) => get(v1`reports/reliability`, { month, by, after, limit: ROWS_A_PAGE });
  const hash = location.hash;
  let report = await read(by);
  if (!by && !report.rows.length && leavesOutJobs(report)) report = await read("type");
  // An address that is passed on must show the same report next month.
  if (!month && location.hash === hash && currentAddress().path === address.path) {
    address.query.month = report.month;
    history.replaceState(null, "", hrefWith({ month: report.month, offset: after }));
  }
  return { ...report, isStalled: areFiguresStalled(await currentAttention()) };
}

/** Schedules have months of their own, so the other jobs cannot be had by subtraction. */
const leavesOutJobs = ({ total, all_jobs: all }) => Object.keys(total).some((name) => name !== "name" && total[name] !== all[name]);

function monthFilter(chosen) {
  const now = new Date();
  const kept = Array.from({ length: MONTHS_KEPT }, (_, back) => new Date(Date.UTC(now.getUTCFullYear(), now.getUTCMonth() - back)));
  const months = [...new Set([...kept.map((date) => date.toISOString().slice(0, 7)), chosen])].sort().reverse();
  return select("month", chosen, months.map((month) => [month, monthName.format(new Date(month))]), { "aria-label": "Month" });
}

function onTime({ on_time_rate: rate }) {
  if (rate === null) return muted("No SLA");
  const tone = rate >= 0.99 ? "good" : rate >= 0.9 ? "warn" : "bad";
  return h("span", { class: `meter ${tone}` }, h("span", null, h("span", { style: { width: `${rate * 100}%` } })), percent(rate));
}

const summary = (total) =>
  tiles([
    { label: "Runs of all jobs", value: number(total.runs), note: `${number(total.completed)} completed` },
    { label: "On time", value: total.on_time_rate === null ? "–" : percent(total.on_time_rate), note: `${number(total.sla_missed)} missed an SLA` },
    { label: "Retries", value: number(total.retries), note: `${number(total.retries_succeeded)} succeeded` },
    { label: "Dead letters", value: number(total.deadlettered), note: "Failed for good", tone: total.deadlettered ? "bad" : "" },
  ]);

const list = (rows, by) =>
  table(rows, (row) => row.name, [
    [by === "type" ? "Type" : "Schedule", ({ name }) => link(name, by === "type" ? jobsHref({ job_type: name }) : scheduleHref(name)), "name"],
    ["On time", onTime],
    ...[
      ["Runs", "runs"],
      ["SLA missed", "sla_missed", "warn"],
      ["Retries", "retries"],
      ["Saved by retry", "retries_succeeded"],
      ["Lost leases", "lost_lease_reruns", "warn"],
      ["Skipped", "skipped"],
      ["Missed", "missed", "warn"],
      ["Cancelled", "cancelled"],
      ["Dead", "deadlettered", "bad"],
    ].map(([name, field, tone]) => [name, (row) => count(row[field], tone), "number"]),
  ]);

const footer = ({ rows, has_more: hasMore }, query) =>
  (query.offset || hasMore) && h("div", { class: "pager", key: "pager" },
    h("span", null, `This page has ${counted(rows.length, "row")} of a longer report. The download has all.`),
    query.offset && linkButton("First", hrefWith({})),
    hasMore && linkButton("Next", hrefWith({ offset: rows.at(-1).name })));

const leftOut = ({ total, all_jobs: all }) =>
  notice("info",
    `The rows below, and their download, leave out jobs that have no schedule. The rows count ${counted(total.runs, "run")}, and the month had ${number(all.runs)}. `,
    link("The report by job type", hrefWith({ by: "type" })), " has every job.");

const actions = ({ month, by }) => [
  h("a", { class: "button", href: withQuery(v1`reports/reliability.csv`, { month, by }), download: true }, "Download CSV"),
  h("button", { type: "button", class: "button", onclick: () => print() }, "Print"),
];

function render(report, { query }) {
  const { month, by, rows, tenant } = report;
  const months = by === "type" ? "The month is in UTC." : "A schedule’s month is in its own time zone, and that of all jobs in UTC.";
  return [
    heading("Report", {
      lead: [h("strong", null, `${monthName.format(new Date(month))}, tenant ${tenant}. `), months],
      actions: rows.length > 0 && actions(report),
    }),
    toolbar(tabs("by", by, GROUPINGS, "Grouping"), filters(monthFilter(month))),
    // The sidebar names the cause, but it is not printed.
    report.isStalled && notice("warn", "These figures may lack the latest runs, which are counted once the audit log catches up."),
    rows.length || leavesOutJobs(report)
      ? [summary(report.all_jobs), leavesOutJobs(report) && leftOut(report), rows.length > 0 && card(null, list(rows, by)), footer(report, query)]
      : empty("report", "Nothing ran in this month", "Runs are counted here as they end. Give a schedule or a job sla_seconds to see how often it is on time."),
    h("p", { class: "only-in-print" }, `As of ${weekdayTime(Date.now())}, ${zone}.`),
  ];
}

export default { title: "Report", refreshMs: () => 10_000, load, render };
