// Cancelling, reprioritising or retrying all the jobs that match the filters. The question comes after the count.

import { send, v1 } from "../api.js";
import { counted } from "../format.js";
import { refresh } from "../live.js";
import { actionButton, confirmed, toast } from "./actions.js";
import { applyFilters, field, input } from "./fields.js";
import { freeKeyField } from "./idempotency-keys.js";
import { inWords, wanted } from "./job-filters.js";

const WAITING = ["scheduled", "pending"];

export const priorityField = (value) =>
  field("Priority", input("priority", value, { type: "number", min: -100, max: 100, required: true }), "From −100 to 100; higher starts first.");

const CANCEL = {
  verb: "Cancel",
  answer: "Cancel the jobs",
  done: "Cancelled",
  path: "cancel",
  count: "cancelled_count",
  statuses: WAITING,
  text: "They will not run. Those due later and waiting retries are included, and running jobs are left alone.",
};
const REPRIORITISE = {
  verb: "Reprioritise",
  done: "Reprioritised",
  path: "priority",
  count: "reprioritized_count",
  statuses: WAITING,
  text: "Those due later and waiting retries are included, and running jobs are left alone.",
  kind: "primary",
  asksPriority: true,
};
const RETRY = {
  verb: "Retry",
  done: "Retried",
  path: "retry",
  count: "retried_count",
  statuses: ["deadletter"],
  text: "Each of these dead letters runs again with all its retries.",
  kind: "primary",
};

/** Follows the cursor to the end. Returns the count, and when the first step began. */
async function toTheEnd(action, body) {
  let total = 0;
  let reply;
  try {
    do {
      reply = await send("POST", v1`jobs/${action.path}`, { ...body, cursor: reply?.next_cursor });
      total += reply[action.count];
    } while (reply.has_more);
  } catch (error) {
    if (total && !body.dry_run) toast("warn", `${action.done} ${counted(total, "job")}. A request for more then failed.`);
    throw error;
  }
  return { total, beganAt: reply.began_at };
}

async function changeAll(action) {
  const query = applyFilters();
  const [address, filter] = [location.hash, wanted(query)];
  const body = { ...filter, status: query.status ?? action.statuses.join(), ...(action.asksPriority && { priority: 0 }) };
  const { total, beganAt } = await toTheEnd(action, { ...body, dry_run: true });
  await refresh();
  if (location.hash !== address) return;
  if (!total) return toast("warn", `There is no matching job to ${action.verb.toLowerCase()}.`);
  const what = counted(total, query.status ? `${query.status === "deadletter" ? "dead-lettered" : query.status} job` : "job");
  const answers = await confirmed({
    title: `${action.verb} ${what} ${inWords(filter) || "of every type and queue"}?`,
    text: `${action.text} Jobs submitted from now on are not touched.`,
    verb: action.answer ?? action.verb,
    kind: action.kind,
    fields: action === CANCEL ? freeKeyField("Free their idempotency keys") : action.asksPriority && priorityField(null),
  });
  if (!answers) return;
  if (action.asksPriority) body.priority = Number(answers.priority);
  if (answers.free) body.free_idempotency_key = true;
  if (!(Date.parse(body.created_before) < Date.parse(beganAt))) body.created_before = beganAt;
  const changed = await toTheEnd(action, body);
  if (!changed.total) return toast("warn", `No job was ${action.done.toLowerCase()}: the ${what} had changed meanwhile, or needed no change.`);
  toast(changed.total === total ? "good" : "warn", `${action.done} ${counted(changed.total, "job")}${changed.total === total ? "" : `, where ${total} were counted`}.`);
}

/** The buttons that can change a job of this status, or of any if it is not given. */
export const matchingActions = (status) =>
  [REPRIORITISE, RETRY, CANCEL]
    .filter((action) => !status || action.statuses.includes(status === "retrying" ? "scheduled" : status))
    .map((action) => actionButton(`${action.verb} all`, () => changeAll(action), { key: action.verb, class: action === CANCEL ? "button careful" : "button" }));
