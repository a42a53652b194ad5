// The fields of the schedule form, and how they turn into the API's.

import { ApiError, parseJson } from "../api.js";
import { h } from "../dom.js";
import { asLocalField, counted, zone } from "../format.js";
import { field, input, select } from "../ui/fields.js";
import { notice } from "../ui/widgets.js";

const OVERLAPS = [
  ["skip", "Skip the new run"],
  ["wait", "Wait; skip any further runs"],
  ["ordered", "Wait, and keep the order"],
  ["replace", "Cancel the running one"],
  ["allow", "Run at the same time"],
];
const MISFIRES = [["latest", "Run the latest"], ["all", "Run them all"], ["skip", "Skip them"]];
const BACKOFFS = [["exponential", "Exponential"], ["linear", "Linear"], ["fixed", "Fixed"]];
const ON_CLOSED = [["skip", "Skip the run"], ["next", "Next business day"], ["previous", "Previous business day"]];
const ON_SHORT_MONTH = [["skip", "Skip the run"], ["last", "Run on its last day"]];
const WEEKENDS = [["", "Open"], ["closed", "Closed"]];

export const BLANK = { cron_expression: "0 9 * * *", timezone: zone, overlap: "skip", misfire: "latest" };

const pairs = (...fields) => h("div", { class: "field-grid" }, fields);
const group = (title, ...fields) => h("fieldset", { class: "card" }, h("legend", null, title), fields);
const folded = (title, isOpen, ...fields) => h("details", { class: "card", open: Boolean(isOpen) }, h("summary", null, title), pairs(fields));

// A schedule with a workflow refuses these, since each of the workflow's jobs has its own.
const OF_ONE_JOB = ["type", "priority", "payload_template", "key_rate", "max_retries", "backoff_kind", "delay_seconds", "max_delay_seconds", "timeout_seconds", "max_lost_leases"];

export function scheduleFields(schedule) {
  const groups = allFields(schedule);
  // Hidden fields keep their stored values, so an edit never sends them.
  for (const control of schedule.workflow ? groups.flatMap((each) => [...each.querySelectorAll("[name]")]) : []) {
    control.closest(".field").hidden = OF_ONE_JOB.includes(control.name);
  }
  return groups;
}

function allFields(schedule) {
  const { calendar, backoff } = schedule;
  const isStored = Boolean(schedule.id);
  const text = (name, properties) => input(name, schedule[name], properties);
  const amount = (name, placeholder, value = schedule[name]) => input(name, value, { type: "number", min: 0, step: "any", placeholder });
  const instant = (name) => input(name, schedule[name] && asLocalField(schedule[name]), { type: "datetime-local", step: 1 });
  const payload = (schedule.payload_template ?? null) === null ? "" : JSON.stringify(schedule.payload_template, null, 2);
  return [
    group("When",
      pairs(
        field("Name", text("name", { required: true }), isStored && "A new name keeps the history, the times and the key."),
        field("Description", text("description")),
        field("Timing", text("cron_expression", { required: true, class: "mono" }), "Cron, with seconds first if six fields; or @every 30s."),
        field("Time zone", text("timezone", { list: "zones", placeholder: "UTC" }), "The zone that the timing is read in."),
        field("On a short month", select("on_short_month", schedule.on_short_month, ON_SHORT_MONTH), "For a day that a month lacks, such as the 31st.")),
      h("datalist", { id: "zones" }, ["UTC", ...Intl.supportedValuesOf("timeZone")].map((name) => h("option", { value: name })))),
    group("What",
      schedule.workflow && notice("info", `It starts a workflow of ${counted(schedule.workflow.jobs.length, "job")}, which this form leaves as it is.`),
      pairs(
        field("Job type", text("type"), "The handler to run; by default the queue’s name."),
        field("Queue", text("queue_name", { placeholder: "default" })),
        field("Priority", input("priority", schedule.priority, { type: "number", min: -100, max: 100, placeholder: 0 }), "From −100 to 100; higher starts first.")),
      field("Payload template", h("textarea", { name: "payload_template", rows: 4, class: "mono", spellcheck: "false" }, payload),
        "JSON. In strings, {{scheduled_at}}, {{local_date}}, {{local_month}}, {{unshifted_date}} and {{schedule}} are filled in.")),
    folded("Calendar, bounds and jitter", calendar || schedule.starts_at || schedule.ends_at || schedule.jitter_seconds,
      field("Holidays", input("holidays", calendar?.holidays), "A country or region: JP, US-CA."),
      field("Weekends", select("weekends", calendar?.weekends ? "closed" : "", WEEKENDS)),
      field("Other closed dates", input("dates", calendar?.dates.join(", ")), "Like 2027-12-29, with commas between."),
      field("On a closed day", select("on_closed", calendar?.on_closed, ON_CLOSED)),
      field("Starts at", instant("starts_at"), `In ${zone}.`),
      field("Ends at", instant("ends_at"), `In ${zone}.`),
      field("Jitter, seconds", amount("jitter_seconds", 0), "A fixed offset within this range, to spread a herd.")),
    folded("Overlap and misfires", false,
      field("Key", text("key", { readonly: isStored, placeholder: "The schedule’s name" }), "Jobs that share a key take turns. It cannot be edited."),
      field("Runs at once", amount("key_limit", 1)),
      field("Starts a second", amount("key_rate"), "For the key, evenly spaced."),
      field("When the key is taken", select("overlap", schedule.overlap, OVERLAPS)),
      field("When runs are found late", select("misfire", schedule.misfire, MISFIRES)),
      field("Late after, seconds", amount("misfire_grace_seconds", 60)),
      field("Most runs to catch up", amount("misfire_limit", 100))),
    folded("Retries and limits", false,
      field("Retries", amount("max_retries", 3)),
      field("Backoff", select("backoff_kind", backoff?.kind, BACKOFFS)),
      field("First delay, seconds", amount("delay_seconds", 10, backoff?.delay_seconds ?? null)),
      field("Longest delay, seconds", amount("max_delay_seconds", null, backoff?.max_delay_seconds ?? null)),
      field("Timeout, seconds", amount("timeout_seconds", 14400), "For each attempt; 0 is no limit."),
      field("SLA, seconds", amount("sla_seconds"), "A run should be completed this long after it is due."),
      field("Completion webhook", text("completion_webhook"), "An address that is told when each run has ended."),
      field("Reruns after a lost lease", amount("max_lost_leases", 5))),
  ];
}

const TEXTS = ["name", "description", "type", "queue_name", "key", "overlap", "misfire", "completion_webhook"];
const AMOUNTS = ["priority", "key_limit", "key_rate", "misfire_grace_seconds", "misfire_limit", "max_retries", "timeout_seconds", "sla_seconds", "max_lost_leases"];

const textIn = (form, name) => form.elements[name].value.trim() || null;
const amountIn = (form, name) => (textIn(form, name) === null ? null : Number(textIn(form, name)));
const timeIn = (form, name) => textIn(form, name) && new Date(textIn(form, name)).toISOString();

export function readTiming(form) {
  const calendar = {
    holidays: textIn(form, "holidays"),
    weekends: Boolean(textIn(form, "weekends")),
    dates: textIn(form, "dates")?.split(/[\s,]+/).filter(Boolean) ?? [],
    on_closed: textIn(form, "on_closed"),
  };
  return {
    cron_expression: textIn(form, "cron_expression"),
    timezone: textIn(form, "timezone"),
    on_short_month: textIn(form, "on_short_month"),
    starts_at: timeIn(form, "starts_at"),
    ends_at: timeIn(form, "ends_at"),
    jitter_seconds: amountIn(form, "jitter_seconds") ?? 0,
    calendar: calendar.holidays || calendar.weekends || calendar.dates.length ? calendar : null,
  };
}

function readBackoff(form) {
  const [kind, delay, longest] = [textIn(form, "backoff_kind"), amountIn(form, "delay_seconds"), amountIn(form, "max_delay_seconds")];
  if (kind === "exponential" && delay === null && longest === null) return null;
  return { kind, delay_seconds: delay ?? undefined, max_delay_seconds: longest };
}

function readPayload(form) {
  try {
    return parseJson(textIn(form, "payload_template") ?? "null");
  } catch (error) {
    throw new ApiError(422, `payload_template: this is not JSON (${error.message})`);
  }
}

/** Every field of the form, with null for the default. */
export const readSchedule = (form) => ({
  ...Object.fromEntries(TEXTS.map((name) => [name, textIn(form, name)])),
  ...Object.fromEntries(AMOUNTS.map((name) => [name, amountIn(form, name)])),
  ...readTiming(form),
  backoff: readBackoff(form),
  payload_template: readPayload(form),
});
