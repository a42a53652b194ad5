import { scheduleHref } from "../address.js";
import { get, v1 } from "../api.js";
import { h, svg } from "../dom.js";
import { counted, dateTime, duration, hourMinute, sentence, weekday, weekdayTime } from "../format.js";
import { card, code, empty, heading, link, muted, notice, pill, tabs, time, twoLines } from "../ui/widgets.js";

const PERIODS = [["1", "24 hours"], ["3", "3 days"], ["", "7 days"], ["14", "14 days"]];
const KINDS = { collision: ["bad", "Collision"], retry: ["warn", "Retry conflict"], herd: ["info", "Herd"] };
const MOST_LINKS = 4;
const THINNEST_PERCENT = 0.3;

const load = ({ query }) => get(v1`forecast`, { days: query.days ?? 7 });

function findingCard(findings) {
  const entry = ({ kind, summary, advice, schedule, others, count, count_is_at_least: isAtLeast, times, free_at: freeAt }) =>
    h("li", null,
      pill(...KINDS[kind]),
      h("div", null,
        h("p", { class: "summary" }, summary),
        h("p", null, advice),
        h("small", null,
          isAtLeast && "At least ", count === 1 && !isAtLeast ? "Once, on " : `${counted(count, "time")}, first on `, time(times[0], weekdayTime),
          freeAt && [" · free on ", time(freeAt, weekdayTime)],
          [...new Set([schedule, ...others])].filter(Boolean).slice(0, MOST_LINKS).map((name) => [" · ", link(name, scheduleHref(name))]))));
  return card("Clashes", h("ul", { class: "findings" }, findings.map(entry)));
}

/** Local midnights, or for a single day every fourth hour. */
function ticks(start, end) {
  const days = (end - start) / 86_400_000;
  const stepHours = days < 2 ? 4 : 24 * Math.ceil(Math.round(days) / 7);
  const found = [];
  for (const at = new Date(new Date(start).setHours(0, 0, 0, 0)); at < end; at.setHours(at.getHours() + stepHours)) {
    if (at > start) found.push({ at: at.getTime(), label: (days < 2 ? hourMinute : weekday)(at) });
  }
  return found;
}

function timeline({ starts_at: startsAt, ends_at: endsAt, schedules, runs, findings, left_out: leftOut }) {
  const [start, end] = [Date.parse(startsAt), Date.parse(endsAt)];
  const x = (at) => Math.min(100, ((new Date(at) - start) / (end - start)) * 100);
  const gridLines = ticks(start, end);
  const runsOf = Map.groupBy(runs, (run) => run.schedule);
  const span = (from, to, kind, title) =>
    svg("rect", { class: kind, x: x(from), y: 2, height: 6, width: Math.max(THINNEST_PERCENT, x(to) - x(from)) }, svg("title", null, title));
  const runSpan = (run) =>
    span(run.starts_at, run.ends_at, run.collides ? "bad" : "accent", `${dateTime(run.starts_at)} to ${dateTime(run.ends_at)}`);
  const herdTimes = findings.filter((finding) => finding.kind === "herd").flatMap((finding) => finding.times);

  const row = (label, description, spans) =>
    h("div", { class: "forecast-row" }, label,
      svg("svg", { viewBox: "0 0 100 10", preserveAspectRatio: "none", role: "img", "aria-label": description },
        svg("path", { class: "grid", d: gridLines.map(({ at }) => `M${x(at)},0V10`).join("") }), spans));

  function scheduleRow({ id, name, key, duration_seconds: seconds, runs: total, until }) {
    const own = runsOf.get(name) ?? [];
    const takes = seconds === null ? "not measured" : duration(seconds * 1000);
    return row(
      twoLines(link(name, scheduleHref(id)), [takes, key !== name && [" · key ", code(key)]]),
      `${counted(total, "run")}, ${own.filter((run) => run.collides).length} ${until ? "or more " : ""}colliding`,
      [until && span(until, end, "onward", "It runs too often for each run to be drawn"), own.map(runSpan)]);
  }

  const legend = [["accent", "Run"], ["bad", "Finds its key taken"], ["onward", "Continues"]];
  return card("Timeline",
    [
      h("div", { class: "forecast-rows", tabindex: 0, role: "group", "aria-label": "Coming runs" },
        h("div", { class: "forecast-row ruler", "aria-hidden": "true" }, h("span"),
          h("div", null, gridLines.filter(({ at }) => x(at) < 95).map(({ at, label }) => h("span", { style: { left: `${x(at)}%` } }, label)))),
        herdTimes.length > 0 && row(muted("Herds"), counted(herdTimes.length, "herd"), herdTimes.map((at) => span(at, at, "info", dateTime(at)))),
        schedules.toSorted((one, other) => isShared(other) - isShared(one) || (isShared(one) ? one.key.localeCompare(other.key) : 0)).map(scheduleRow)),
      leftOut.map((text) => h("p", { class: "footnote" }, sentence(text))),
    ],
    h("div", { class: "legend" }, legend.map(([tone, name]) => h("span", { class: tone }, name))));
}

/** Schedules that name a key come first, with those of one key next to each other. */
const isShared = (schedule) => schedule.key !== schedule.name;

/** A run that was never measured is taken to last no time, so it cannot be seen to hold up another. */
function allClear(schedules) {
  const sharing = [...Map.groupBy(schedules, (schedule) => schedule.key).values()].filter((group) => group.length > 1).flat();
  const unmeasured = sharing.filter((schedule) => schedule.duration_seconds === null).length;
  if (!unmeasured) return notice("good", "No clash is foreseen in this period.");
  return notice("info", `No clash was found, but the length of a run is not known yet for ${counted(unmeasured, "schedule")} with a shared key.`);
}

function verdict({ schedules, findings, finding_counts: counts, is_partial: isPartial }) {
  if (!findings.length && isPartial) return notice("info", "No clash was found, but not every run was checked. The notes under the timeline say which.");
  if (!findings.length) return allClear(schedules);
  const totals = Object.entries(counts).filter(([, total]) => total).map(([kind, total]) => counted(total, KINDS[kind][1].toLowerCase()));
  const isAllListed = Object.values(counts).reduce((sum, total) => sum + total) === findings.length;
  return notice("warn", `Foreseen: ${isPartial ? "at least " : ""}${totals.join(", ")}. ${isAllListed ? "Each is" : `${findings.length} are`} described below, with what to do.`);
}

function render(forecast, { query }) {
  const top = heading("Forecast", {
    lead: "Coming runs, drawn as long as they usually take.",
    actions: tabs("days", query.days, PERIODS, "Period"),
  });
  if (!forecast.schedules.length && !forecast.findings.length) {
    const text = "No active schedule is due in this period. This page shows which runs will collide on a key, and where herds form.";
    return [top, empty("forecast", "Nothing to forecast", text)];
  }
  const { findings } = forecast;
  return [top, verdict(forecast), timeline(forecast), findings.length > 0 && findingCard(findings)];
}

export default { title: "Forecast", refreshMs: () => 60_000, load, render };
