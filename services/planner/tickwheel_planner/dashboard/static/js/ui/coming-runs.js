// The times of a preview, in the viewer's zone and, where that differs, in the schedule's.

import { h } from "../dom.js";
import { asLocalField, relative, sentence, weekdayTime } from "../format.js";
import { muted, notice, time } from "./widgets.js";

export function comingRuns({ next, local, notes, warnings }) {
  function row(at, place) {
    const wallClock = local[place].slice(0, 19);
    return h("li", { key: at },
      time(at, weekdayTime),
      muted(relative(at)),
      wallClock !== asLocalField(at) && h("small", null, `${wallClock.replace("T", " ")} in the schedule’s zone`),
      notes.filter((note) => note.at === at).map((note) => h("small", { class: "remark" }, sentence(note.note))));
  }
  return [
    next.length ? h("ol", { class: "coming" }, next.map(row)) : muted("It has no further runs."),
    warnings.map((warning) => notice("warn", sentence(warning))),
  ];
}
