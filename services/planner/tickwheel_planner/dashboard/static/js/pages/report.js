import { hrefWith, jobsHref, scheduleHref } from "../address.js";
import { get, v1 } from "../api.js";
import { h } from "../dom.js";
import { number, percent } from "../format.js";
import { filters, select } from "../ui/fields.js";
import { table } from "../ui/table.js";
import { card, code, count, empty, heading, link, linkButton, muted, tabs, tiles, toolbar } from "../ui/widgets.js";

const GROUPINGS = [["", "By schedule"], ["type", "By job type"]];
const MONTHS_KEPT = 13;
const ROWS_A_PAGE = 50;
const monthName = new Intl.DateTimeFormat(undefined, { year: "numeric", month: "long", timeZone: "UTC" });

// Here a page begins after a name. It is kept in `offset`, which a change of filter clears.
const load = ({ query: { month, by, offset: after } }) => get(v1`reports/reliability`, { month, by, after, limit: ROWS_A_PAGE });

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
    { label: "Runs", value: number(total.runs), note: `${number(total.completed)} completed` },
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
      ["Retries", "retries"],
      ["Saved by retry", "retries_succeeded"],
      ["Lost leases", "lost_lease_reruns", "warn"],
      ["Skipped", "skipped"],
      ["Missed", "missed", "warn"],
      ["Dead", "deadlettered", "bad"],
    ].map(([name, field, tone]) => [name, (row) => count(row[field], tone), "number"]),
  ]);

const footer = ({ month, by, rows, has_more: hasMore }, query) =>
  h("div", { class: "pager", key: "pager" },
    h("span", null, "For a spreadsheet: ", code(`tickwheel report --month ${month}${by === "type" ? " --by type" : ""} --csv`)),
    query.offset && linkButton("First", hrefWith({})),
    hasMore && linkButton("Next", hrefWith({ offset: rows.at(-1).name })));

function render(report, { query }) {
  const { month, by, rows, total } = report;
  return [
    heading("Report", {
      lead: by === "type" ? "Reliability by month, in UTC." : "Reliability by month, in each schedule’s own time zone.",
    }),
    toolbar(tabs("by", query.by, GROUPINGS, "Grouping"), filters(monthFilter(month))),
    rows.length
      ? [summary(total), card(null, list(rows, by)), footer(report, query)]
      : empty("report", "Nothing ran in this month", "Runs are counted here as they end. Give a schedule or a job sla_seconds to see how often it is on time."),
  ];
}

export default { title: "Report", refreshMs: () => 10_000, load, render };
