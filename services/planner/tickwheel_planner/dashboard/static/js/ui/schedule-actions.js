// What an operator can do to a schedule, from its row or its page.

import { go, jobHref } from "../address.js";
import { send, v1 } from "../api.js";
import { h } from "../dom.js";
import { asLocalField, counted, dateTime, number, sentence, zone } from "../format.js";
import { actionButton, confirmed, toast } from "./actions.js";
import { field, input } from "./fields.js";
import { link, notice } from "./widgets.js";

// Browsers offer randomUUID only over HTTPS.
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export function triggerButton({ id, name }) {
  async function trigger() {
    // The key is kept until a reply comes, even over a reload, so that a click after a lost one finds the same run.
    const unanswered = `trigger:${id}`;
    const headers = { "Idempotency-Key": (sessionStorage[unanswered] ??= newKey()) };
    const { job_id: jobId, status, reason } = await send("POST", v1`schedules/${id}/trigger`, undefined, headers);
    sessionStorage.removeItem(unanswered);
    const outcome = status === "skipped" ? `The run of ${name} was skipped` : `Triggered ${name}`;
    toast(reason ? "warn" : "good", outcome, reason ? `: ${reason}. ` : ". ", link("See the job", jobHref(jobId)));
  }
  return actionButton("Trigger", trigger, { "aria-label": `Trigger ${name}` });
}

export function backfillButton({ id, name, created_at: createdAt }) {
  async function backfill() {
    // The reply warns too, but by then the runs have been made.
    const caution = h("div", { role: "alert", hidden: true },
      notice("warn", `The range begins before this schedule was created, on ${dateTime(createdAt)}. Work that was done some other way would be done again.`));
    const instant = (name, value, oninput) => input(name, value, { type: "datetime-local", step: 1, required: true, oninput });
    const checkStart = ({ target }) => (caution.hidden = !(target.value && target.value < asLocalField(createdAt)));
    const fields = [field("From", instant("from", null, checkStart)), field("To", instant("to", asLocalField(new Date().toISOString()))), caution];
    const text = `This runs each due time of a range, oldest first, except those that are completed or under way. Times are in ${zone}.`;
    const range = await confirmed({ title: `Backfill ${name}`, text, verb: "Backfill", fields, kind: "primary" });
    if (!range) return;
    const made = await send("POST", v1`schedules/${id}/backfill`, { from: new Date(range.from).toISOString(), to: new Date(range.to).toISOString() });
    const leftOut = made.left_out.length > 0 && ` Left out ${number(made.left_out.length)} completed or under way.`;
    if (made.created_count) toast("good", `Made ${counted(made.created_count, "run")} of ${name}.`, leftOut);
    else toast("warn", `No run of ${name} was made.`, leftOut || " It has no due time in that range.");
    for (const warning of made.warnings) toast("warn", sentence(warning));
  }
  return actionButton("Backfill", backfill);
}

export function pauseButton({ id, name, is_active: isActive }) {
  const verb = isActive ? "Pause" : "Resume";
  async function toggle() {
    const { warnings } = await send("POST", v1`schedules/${id}/${verb.toLowerCase()}`);
    toast("good", isActive ? `Paused ${name}.` : `Resumed ${name}. Runs from the pause are not made up.`);
    for (const warning of warnings) toast("warn", sentence(warning));
  }
  return actionButton(verb, toggle, { "aria-label": `${verb} ${name}` });
}

export function deleteButton({ id, name }, warnings) {
  async function remove() {
    const text = "Its history goes with it, and runs that have not started are cancelled. This cannot be undone.";
    const fields = warnings.map((warning) => notice("warn", sentence(warning)));
    if (!(await confirmed({ title: `Delete ${name}?`, text, verb: "Delete", fields }))) return;
    await send("DELETE", v1`schedules/${id}`);
    toast("good", `Deleted ${name}.`);
    go("#/schedules");
  }
  return actionButton("Delete", remove, { class: "button careful" });
}
