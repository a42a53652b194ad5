// The times of a preview, in the viewer's zone and, where that differs, in the schedule's.

import { h } from "../dom.js";
import { asLocalField, duration, relative, sentence, weekdayTime } from "../format.js";
import { muted, notice, time } from "./widgets.js";

export function comingRuns({ next, local, notes, warnings, jitter_ms: jitterMs }) {
  function row(at, place) {
    const start = new Date(Date.parse(at) + (jitterMs ?? 0)).toISOString();
    const wallClock = new Date(Date.parse(`${local[place].slice(0, 19)}Z`) + (Date.parse(at) % 1000) + (jitterMs ?? 0)).toISOString().slice(0, 19);
    return h("li", { key: at },
      time(start, weekdayTime),
      muted(relative(start)),
      wallClock !== asLocalField(start) && h("small", null, `${wallClock.replace("T", " ")} in the schedule’s zone`),
      notes.filter((note) => note.at === at).map((note) => h("small", { class: "remark" }, sentence(note.note))));
  }
  return [
    next.length ? h("ol", { class: "coming" }, next.map(row)) : muted("It has no further runs."),
    next.length > 0 && jitterMs > 0 && h("small", null, `These times include its jitter, which is ${duration(jitterMs)}.`),
    jitterMs === null && h("small", null, "These times lack the jitter, which follows from the name."),
    warnings.map((warning) => notice("warn", sentence(warning))),
  ];
}
