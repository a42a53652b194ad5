import { jobsHref, scheduleHref } from "../address.js";
import { canWrite, get, v1, viewer } from "../api.js";
import { h } from "../dom.js";
import { counted, duration, number } from "../format.js";
import { chart } from "../ui/chart.js";
import { dataLoss } from "../ui/data-loss.js";
import { table } from "../ui/table.js";
import { card, command, count, empty, heading, link, linkButton, minute, notice, tiles } from "../ui/widgets.js";

const SAMPLE_MS = 2000;
const FEWEST_SAMPLES = 31;
const MOST_SAMPLES = 451;
const LONG_WAIT_SECONDS = 60;

// The store keeps no history of the backlog, so the page gathers its own: the counts, by sample number.
const backlogs = new WeakMap();

async function load() {
  const who = viewer;
  const overview = await get(v1`overview`);
  const samples = backlogs.get(who) ?? backlogs.set(who, new Map()).get(who);
  const now = Math.floor(new Date(overview.at) / SAMPLE_MS);
  samples.set(now, overview.counts);
  for (const at of samples.keys()) if (at <= now - MOST_SAMPLES) samples.delete(at);
  return { overview, samples, now };
}

const sum = (values) => values.reduce((total, value) => total + value, 0);
const orDash = (ms) => (ms === null ? "–" : duration(ms));

/** The last step is still filling, and would look like a drop. */
const wholeSteps = (overview) => overview.series.slice(0, -1);

function summary(overview) {
  const { counts, totals, oldest_pending_seconds: oldest, step_seconds: stepSeconds } = overview;
  const lastMinute = wholeSteps(overview).slice(-Math.ceil(60 / stepSeconds));
  const perMinute = (sum(lastMinute.map((step) => step.completed)) * 60) / (lastMinute.length * stepSeconds);
  return tiles([
    { label: "Completed", value: number(totals.completed), note: `${number(Math.round(perMinute))} in the last minute`, href: jobsHref({ status: "completed" }) },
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

function activityCharts(overview) {
  const { totals, step_seconds: stepSeconds } = overview;
  const steps = wholeSteps(overview);
  const times = steps.map((step) => step.at);
  const line = (name, tone, field, format = number) => ({
    name, tone, values: steps.map((step) => step[field]), summary: format(totals[field]),
  });
  const rates = steps.map((step) => step.completed / stepSeconds);
  const plot = (name, aside, options) => card(name, chart({ name, times, ...options }), aside);
  return [
    plot("Throughput", "jobs a second", {
      series: [{ name: "Completed", tone: "accent", values: rates, summary: number(rates.at(-1)) }],
      blank: "No job completed in the last 15 minutes",
    }),
    plot("Lateness", "from due time to start", {
      series: [["p50", "good"], ["p95", "info"], ["p99", "accent"]].map(([name, tone]) => line(name, tone, `lateness_${name}_ms`, orDash)),
      format: duration,
      axisFormat: duration,
      blank: "No job ran in the last 15 minutes",
    }),
    plot("Failures", `in each ${duration(stepSeconds * 1000)}`, {
      kind: "bars",
      series: [line("Failed attempts", "bad", "failed"), line("Missed", "warn", "missed"), line("Skipped", "quiet", "skipped")],
      blank: "Nothing failed in the last 15 minutes",
    }),
  ];
}

function backlogChart(samples, now) {
  const length = Math.max(FEWEST_SAMPLES, now - Math.min(...samples.keys()) + 1);
  const numbers = Array.from({ length }, (_, place) => now - length + 1 + place);
  const line = (name, tone, status) => ({
    name,
    tone,
    // Refreshes drift against the samples, so one absent sample is no gap.
    values: numbers.map((at) => (samples.get(at) ?? samples.get(at - 1))?.[status] ?? null),
    summary: number(samples.get(now)[status]),
  });
  const series = [line("Pending", "warn", "pending"), line("Processing", "info", "processing")];
  const times = numbers.map((at) => at * SAMPLE_MS);
  return card("Backlog", chart({ name: "Backlog", times, series, blank: "Nothing is waiting" }), "while this page is open");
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

const longWait = (seconds) =>
  notice("warn", `A job has been pending for ${duration(seconds * 1000)}. `, link("See whether its queue is paused or unserved", "#/queues"), ".");

function render({ overview, samples, now }) {
  return [
    heading("Overview", { lead: "The last 15 minutes, and the hour ahead." }),
    dataLoss(overview.data_loss),
    overview.oldest_pending_seconds > LONG_WAIT_SECONDS && longWait(overview.oldest_pending_seconds),
    overview.counts.total === 0 && welcome(),
    summary(overview),
    h("div", { class: "chart-grid", key: "charts" }, activityCharts(overview), backlogChart(samples, now), loadChart(overview.load)),
    overview.sla_misses.length > 0 && slaMisses(overview.sla_misses),
  ];
}

export default { title: "Overview", load, render };
