// Line and bar charts over time. The lines and bars stretch to fit and the labels are HTML, so nothing is measured.

import { h, svg, update } from "../dom.js";
import { clock, compact, hourMinute, number } from "../format.js";

const GRID_LINES = 4;
const TIME_LABELS = 5;
// Each chart's selected point is kept here, so that it outlasts a refresh.
const cursors = new Map();

/** The smallest round step that reaches `most` in GRID_LINES steps. */
function gridStep(most, leastStep) {
  const rough = Math.max(most / GRID_LINES, leastStep);
  const power = 10 ** Math.floor(Math.log10(rough));
  const factors = power < 10 ? [1, 2, 3, 5, 10] : [1, 1.5, 2, 3, 4, 5, 6, 8, 10];
  return factors.map((factor) => factor * power).find((step) => step >= rough);
}

function lines(series, x, y) {
  return series.toReversed().map(({ values, tone }) => {
    const runs = [[]]; // a null breaks the line
    values.forEach((value, place) => (value === null ? runs.push([]) : runs.at(-1).push([x(place), y(value)])));
    const drawn = runs.filter((run) => run.length);
    return svg("g", { class: tone },
      svg("path", { class: "area", d: drawn.map((run) => `M${run[0][0]},100L${run.join("L")}V100z`).join("") }),
      svg("path", { class: "line", d: drawn.map((run) => `M${run.join("L")}h0`).join("") }),
      values.at(-1) !== null && svg("path", { class: "line latest", d: `M100,${y(values.at(-1))}h0` }));
  });
}

function bars(series, x, y, width) {
  const below = series[0].values.map(() => 0);
  const bar = (value, place) => (value ? `M${x(place) - width / 2},${y(below[place])}V${y((below[place] += value))}h${width}V${y(below[place] - value)}z` : "");
  return series.map(({ values, tone }) => svg("path", { class: `bar ${tone}`, d: values.map(bar).join("") }));
}

/**
 * `times` are evenly spaced, and each of `series` is `{name, tone, values, summary}`. The legend shows each summary,
 * or the values under the cursor. Bars are stacked.
 */
export function chart(options) {
  const { name, kind, times, series, format = number, axisFormat = compact, leastStep = 1, blank } = options;
  const heights = times.map((_, place) => {
    const values = series.map((each) => each.values[place] ?? 0);
    return kind === "bars" ? values.reduce((sum, value) => sum + value) : Math.max(...values);
  });
  const step = gridStep(Math.max(...heights), leastStep);
  const last = times.length - 1;
  const x = (place) => (kind === "bars" ? (place + 0.5) / times.length : place / last) * 100;
  const y = (value) => 100 - (value / (step * GRID_LINES)) * 100;
  const cursor = cursors.get(name) ?? null;

  function moveTo(event, place) {
    cursors.set(name, place === null ? null : Math.max(0, Math.min(last, place)));
    if (cursors.get(name) !== cursor) update(event.currentTarget.closest("figure"), chart(options));
  }
  function onpointermove(event) {
    const box = event.currentTarget.getBoundingClientRect();
    moveTo(event, Math.round(((event.clientX - box.left) / box.width) * last));
  }
  function onkeydown(event) {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (move) moveTo(event, cursor === null ? last : cursor + move);
  }
  const leave = (event) => moveTo(event, null);
  const reading = ({ values, summary }) => (cursor === null ? summary : values[cursor] === null ? "–" : format(values[cursor]));
  const timeLabel = new Date(times[last]) - new Date(times[0]) < 600_000 ? clock : hourMinute;

  return h("figure", { class: "chart" },
    h("figcaption", null,
      series.map((each) => h("span", { class: each.tone }, each.name, h("b", null, reading(each)))),
      cursor !== null && h("time", null, clock(times[cursor]))),
    h("div", { class: "y-axis", "aria-hidden": "true" },
      Array.from({ length: GRID_LINES + 1 }, (_, line) => h("span", null, line === GRID_LINES ? "0" : axisFormat((GRID_LINES - line) * step)))),
    h("div", {
      class: "plot", role: "img", tabindex: 0, "aria-label": `${name} chart; the arrow keys read its values`,
      onpointermove, onkeydown, onpointerleave: leave, onblur: leave,
    },
      svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" },
        svg("path", { class: "grid", d: Array.from({ length: GRID_LINES + 1 }, (_, line) => `M0,${y(line * step)}H100`).join("") }),
        kind === "bars" ? bars(series, x, y, 70 / times.length) : lines(series, x, y),
        cursor !== null && svg("path", { class: "cursor", d: `M${x(cursor)},0V100` })),
      blank && !heights.some(Boolean) && h("p", null, blank)),
    h("div", { class: "x-axis", "aria-hidden": "true" },
      Array.from({ length: TIME_LABELS }, (_, label) => h("span", null, timeLabel(times[Math.round((label * last) / (TIME_LABELS - 1))])))));
}
