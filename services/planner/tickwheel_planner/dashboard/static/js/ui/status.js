// How each status looks, wherever it appears.

import { go, jobHref } from "../address.js";
import { h } from "../dom.js";
import { dateTime } from "../format.js";
import { pill } from "./widgets.js";

const TONES = {
  scheduled: "accent",
  pending: "warn",
  retrying: "warn",
  processing: "info",
  started: "info",
  running: "info",
  postponed: "accent",
  suspended: "accent",
  signalled: "info",
  completed: "good",
  retry_succeeded: "good",
  failed: "bad",
  deadletter: "bad",
  deadlettered: "bad",
  lease_lost: "bad",
  missed: "warn",
  sla_missed: "warn",
};
const NAMES = { deadletter: "Dead letter", deadlettered: "Dead-lettered", sla_missed: "SLA missed" };

export const toneOf = (status) => TONES[status] ?? "quiet";
export const nameOf = (status) => NAMES[status] ?? status.charAt(0).toUpperCase() + status.slice(1).replaceAll("_", " ");
export const statusPill = (status) => pill(toneOf(status), nameOf(status));
export const jobPill = (job) => statusPill(job.retrying ? "retrying" : job.status);

export function schedulePill(schedule) {
  if (schedule.error) return pill("bad", "Damaged");
  if (!schedule.is_active) return pill("warn", "Paused");
  return schedule.next_run_at ? pill("good", "Active") : pill("quiet", "Ended");
}

/** A schedule's latest runs, oldest first. Height repeats what colour says: only a completed run is short. */
export function outcomeStrip(runs, length) {
  const latest = runs.slice(0, length).reverse();
  const counts = [...Map.groupBy(latest, (run) => nameOf(run.status))].map(([name, group]) => `${group.length} ${name.toLowerCase()}`);
  return h("div", { class: "strip", role: "img", "aria-label": `Recent runs: ${counts.join(", ") || "none"}` },
    Array.from({ length: length - latest.length }, () => h("span", { class: "unused" })),
    latest.map((run) =>
      h("span", {
        class: `${toneOf(run.status)} ${run.job_id ? "opens" : ""}`,
        // The table of runs has the same links, for the keyboard and for a finger.
        onclick: run.job_id && (() => go(jobHref(run.job_id))),
        title: [dateTime(run.scheduled_at), nameOf(run.status), run.reason].filter(Boolean).join(" · "),
      })));
}
