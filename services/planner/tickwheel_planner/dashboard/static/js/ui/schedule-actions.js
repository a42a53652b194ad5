// What an operator can do to a schedule, from its row or its page.

import { go, jobHref } from "../address.js";
import { send, v1 } from "../api.js";
import { sentence } from "../format.js";
import { actionButton, confirmed, toast } from "./actions.js";
import { link } from "./widgets.js";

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

export function pauseButton({ id, name, is_active: isActive }) {
  const verb = isActive ? "Pause" : "Resume";
  async function toggle() {
    const { warnings } = await send("POST", v1`schedules/${id}/${verb.toLowerCase()}`);
    toast("good", isActive ? `Paused ${name}.` : `Resumed ${name}. Runs from the pause are not made up.`);
    for (const warning of warnings) toast("warn", sentence(warning));
  }
  return actionButton(verb, toggle, { "aria-label": `${verb} ${name}` });
}

export function deleteButton({ id, name }) {
  async function remove() {
    const text = "Its history goes with it, and runs that have not started are cancelled. This cannot be undone.";
    if (!(await confirmed({ title: `Delete ${name}?`, text, verb: "Delete" }))) return;
    await send("DELETE", v1`schedules/${id}`);
    toast("good", `Deleted ${name}.`);
    go("#/schedules");
  }
  return actionButton("Delete", remove, { class: "button careful" });
}
