// The filters of the Jobs page, and how the address turns into the API's.

import { h } from "../dom.js";
import { dateTime } from "../format.js";
import { filters, input, queueFilter, typeFilter } from "./fields.js";

const WORDS = { job_type: "of type", queue_name: "on the queue", tag: "tagged", key: "with the key", schedule: "of the schedule", q: "containing" };
const TIMES = { created_after: "created after", created_before: "created before" };

const text = (name, label, query, hint) => input(name, query[name], { type: "search", placeholder: label, "aria-label": label, title: hint });
const instant = (name, label, query) => h("label", null, h("span", null, label), input(name, query[name], { type: "datetime-local" }));

export const jobFilters = (queues, query) =>
  filters(
    text("q", "Text", query, "In the id, type, key, idempotency key or last error"),
    queueFilter(queues, query.queue_name),
    typeFilter(query.job_type),
    text("tag", "Tag", query, "As urgent, or customer:4711"),
    text("key", "Key", query),
    text("schedule", "Schedule", query),
    instant("created_after", "Created after", query),
    instant("created_before", "Created before", query));

/** A time in the address is local unless it has an offset. One that cannot be read is left for the API to refuse. */
const asUtc = (time) => (Number.isNaN(Date.parse(time)) ? time : new Date(time).toISOString());

export const wanted = (query) =>
  Object.fromEntries([
    ...Object.keys(WORDS).filter((name) => query[name]).map((name) => [name, query[name]]),
    ...Object.keys(TIMES).filter((name) => query[name]).map((name) => [name, asUtc(query[name])]),
  ]);

export const inWords = (filter) =>
  Object.entries(filter).map(([name, value]) => (name in TIMES ? `${TIMES[name]} ${dateTime(value)}` : `${WORDS[name]} ${value}`)).join(", ");
