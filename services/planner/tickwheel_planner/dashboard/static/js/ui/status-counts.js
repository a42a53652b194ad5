// Many jobs at a glance: how many have each status, and which to look at first.

import { h } from "../dom.js";
import { number } from "../format.js";
import { nameOf, toneOf } from "./status.js";

const BY_URGENCY = ["deadletter", "processing", "pending", "scheduled", "cancelled", "skipped", "unknown", "completed"];

export const urgentFirst = (jobs) => jobs.toSorted((one, other) => BY_URGENCY.indexOf(one.status) - BY_URGENCY.indexOf(other.status));

/** `[status, count]` for each status that some job has, the most urgent first. */
export function statusCounts(jobs) {
  const groups = Map.groupBy(jobs, (job) => job.status);
  return BY_URGENCY.filter((status) => groups.has(status)).map((status) => [status, groups.get(status).length]);
}

export const countText = ([status, count]) => `${number(count)} ${status === "deadletter" ? "dead-lettered" : nameOf(status).toLowerCase()}`;

/** A bar of shares, in which even one job of thousands can be seen. The counts must also be given in words. */
export const shareBar = (counts) =>
  h("span", { class: "shares", "aria-hidden": "true" },
    counts.filter(([, count]) => count).map(([status, count]) => h("span", { key: status, class: status === "unfinished" ? status : toneOf(status), style: { flexGrow: count } })));
