// A job's progress and its log.

import { hrefWith } from "../address.js";
import { get, orError, v1 } from "../api.js";
import { h } from "../dom.js";
import { clock, number, percent, sentence } from "../format.js";
import { toneOf } from "./status.js";
import { card, link, muted, padded, time } from "./widgets.js";

const NEWEST = 500;
const TONES = { debug: "quiet", info: "info", warning: "warn", error: "bad", critical: "bad" };

export async function loadLog(id, query) {
  const isWhole = query.log === "all";
  return { isWhole, lines: await orError(get(v1`jobs/${id}/logs`, { tail: isWhole ? null : NEWEST })) };
}

export const progressCard = ({ progress, status }) =>
  progress && card("Progress",
    padded(h("progress", { class: toneOf(status), value: progress.fraction, "aria-label": "Progress" }), progress.message && h("p", null, progress.message)),
    percent(progress.fraction));

function row(line, place, lines) {
  return [
    line.attempt !== lines[place - 1]?.attempt && h("h3", { key: line.attempt }, `Attempt ${line.attempt}`),
    h("p", { key: line.number, class: TONES[line.level] }, time(line.at, clock), h("b", null, line.level), h("bdi", null, line.message)),
  ];
}

/** `lines` may be the error that came in their place. */
export function logCard({ lines, isWhole }) {
  if (lines instanceof Error) return card("Log", padded(muted(sentence(lines.message))));
  const hasEarlier = !isWhole && lines.at(-1)?.number > NEWEST;
  return lines.length > 0 && card("Log",
    padded(h("div", { class: "log", role: "log", tabindex: 0, "aria-label": "Log lines" }, h("div", null, lines.map(row)))),
    hasEarlier && [`The last ${number(NEWEST)} lines · `, link("Show all", hrefWith({ log: "all" }))]);
}
