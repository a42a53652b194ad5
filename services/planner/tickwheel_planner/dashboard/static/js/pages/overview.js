import { jobsHref, scheduleHref } from "../address.js";
import { canWrite, get, v1 } from "../api.js";
import { areFiguresStalled, attentionPanel, currentAttention } from "../attention.js";
import { h } from "../dom.js";
import { counted, duration, number } from "../format.js";
import { chart } from "../ui/chart.js";
import { table } from "../ui/table.js";
import { card, command, count, empty, heading, link, linkButton, minute, tiles } from "../ui/widgets.js";

const LONG_WAIT_SECONDS = 60;

const load = () => Promise.all([get(v1`overview`), currentAttention()]);

const sum = (values) => values.reduce((total, value) => total + value, 0);
const orDash = (ms) => (ms === null ? "–" : duration(ms));

/** The last step is still filling, and would look like a drop. */
const wholeSteps = (overview) => overview.series.slice(0, -1);

function summary(overview, isStalled) {
  const { counts, totals, oldest_pending_seconds: oldest, step_seconds: stepSeconds } = overview;
  const lastMinute = wholeSteps(overview).slice(-Math.ceil(60 / stepSeconds));
  const perMinute = (sum(lastMinute.map((step) => step.completed)) * 60) / (lastMinute.length * stepSeconds);
  return tiles([
    { label: "Completed", value: number(totals.completed), note: isStalled ? "Not up to date" : `${number(Math.round(perMinute))} in the last minute`, href: jobsHref({ status: "completed" }) },
    { label: "Lateness, p99", value: orDash(totals.lateness_p99_ms), note: "From due to started" },
    { label: "Processing", value: number(counts.processing), note: "Running now", href: jobsHref({ status: "processing" }) },
    {
      label: "Pending",
      value: number(counts.pending),
      note: oldest ? `Oldest ${duration(oldest * 1000)}` : "Due, not started",
      tone: oldest > LONG_WAIT_SECONDS ? "warn" : "",
      href: jobsHref({ status: "pending" }),
    },
    { label: "Scheduled", value: number(counts.scheduled), note: "Due later", href: jobsHref({ status: "scheduled" }) },
    {
      label: "Dead letters",
      value: number(counts.deadletter),
      note: counts.moved_dead_letters ? `${number(counts.moved_dead_letters)} more in Kafka` : counts.deadletter ? "Need a decision" : "None to look at",
      tone: counts.deadletter ? "bad" : "",
      href: "#/dead-letters",
    },
  ]);
}

function activityCharts(overview, isStalled) {
  const { totals, step_seconds: stepSeconds } = overview;
  const steps = wholeSteps(overview);
  const times = steps.map((step) => step.at);
  const line = (name, tone, field, format = number) => ({
    name, tone, values: steps.map((step) => step[field]), summary: format(totals[field]),
  });
  const rates = steps.map((step) => step.completed / stepSeconds);
  const plot = (name, aside, options) => card(name, chart({ name, times, ...options }), isStalled ? "not up to date" : aside);
  const ifNone = (total, text) => (isStalled ? "Not known until the audit log catches up" : !total && text);
  return [
    plot("Throughput", "jobs a second", {
      series: [{ name: "Completed", tone: "accent", values: rates, summary: number(rates.at(-1)) }],
      blank: ifNone(totals.completed, "No job completed in the last 15 minutes"),
    }),
    plot("Lateness", "from due time to start", {
      series: [["p50", "good"], ["p95", "info"], ["p99", "accent"]].map(([name, tone]) => line(name, tone, `lateness_${name}_ms`, orDash)),
      format: duration,
      axisFormat: duration,
      blank: ifNone(totals.completed, "No job completed in the last 15 minutes"),
    }),
    plot("Failures", `in each ${duration(stepSeconds * 1000)}`, {
      kind: "bars",
      series: [line("Failed attempts", "bad", "failed"), line("Missed", "warn", "missed"), line("Skipped", "quiet", "skipped")],
      blank: ifNone(totals.failed + totals.missed + totals.skipped, "Nothing failed in the last 15 minutes"),
    }),
  ];
}

function backlogChart({ series: steps, counts }) {
  const line = (name, tone, status) => ({
    name,
    tone,
    values: [...steps.slice(0, -1).map((step) => step[status] ?? null), counts[status]],
    summary: number(counts[status]),
  });
  const series = [line("Pending", "warn", "pending"), line("Processing", "info", "processing")];
  const times = steps.map((step) => step.at);
  return card("Backlog", chart({ name: "Backlog", times, series, blank: "Nothing is waiting" }), "jobs");
}

function loadChart({ minutes, note }) {
  const bar = (name, tone, field) => {
    const values = minutes.map((minute) => minute[field]);
    return { name, tone, values, summary: number(sum(values)) };
  };
  const name = "Due in the next hour";
  const series = [bar("From schedules", "accent", "occurrences"), bar("Stored jobs", "info", "jobs")];
  return card(name,
    [
      chart({ name, kind: "bars", times: minutes.map((minute) => minute.at), series, blank: "Nothing is due in the next hour" }),
      note && h("p", { class: "footnote" }, note),
    ],
    ["jobs a minute · ", link("Forecast", "#/forecast")]);
}

const slaMisses = (misses) =>
  card("Missed SLAs",
    table(misses, (miss) => miss.schedule, [
      ["Schedule", (miss) => link(miss.schedule, scheduleHref(miss.schedule)), "name"],
      ["Runs", (miss) => count(miss.count, "bad"), "number"],
      ["Latest", (miss) => minute(miss.last_missed_at)],
    ]),
    `${counted(misses.length, "schedule")} in the last hour`);

const welcome = () =>
  empty("overview", "No jobs yet", "Submit one from a terminal, or let a schedule make them. These charts fill as they run.",
    command("tickwheel submit TYPE '{}' --wait"),
    canWrite() && linkButton("New schedule", "#/new-schedule", "primary"));

function render([overview, attention]) {
  const isStalled = areFiguresStalled(attention);
  return [
    heading("Overview", { lead: "The last 15 minutes, and the hour ahead." }),
    attentionPanel,
    overview.counts.total === 0 && welcome(),
    summary(overview, isStalled),
    h("div", { class: "chart-grid", key: "charts" }, activityCharts(overview, isStalled), backlogChart(overview), loadChart(overview.load)),
    overview.sla_misses.length > 0 && slaMisses(overview.sla_misses),
  ];
}

export default { title: "Overview", always: attentionPanel, load, render };
