// A job's steps and waits, clearing them, and sending it a signal.

import { workflowHref } from "../address.js";
import { parseJson, send, v1 } from "../api.js";
import { h } from "../dom.js";
import { counted, relative, sentence } from "../format.js";
import { actionButton, confirmed, toast } from "./actions.js";
import { checkbox, field, input } from "./fields.js";
import { table } from "./table.js";
import { card, code, link, muted, padded, pill, preformatted, time, twoLines } from "./widgets.js";

const KINDS = { step: "Step", sleep: "Sleep", signal: "Signal", children: "Children" };
const STATES = {
  done: ["good", "Done"],
  waiting: ["accent", "Waiting"],
  failed: ["bad", "Failed"],
  sent: ["info", "Sent, not yet read"],
  unstorable: ["bad", "Not stored"],
};
const LONGEST_INLINE = 60;

function result(value) {
  const text = JSON.stringify(value);
  if (text.length <= LONGEST_INLINE) return code(text);
  return h("details", { class: "step-result" }, h("summary", null, "Result"), preformatted(JSON.stringify(value, null, 2)));
}

function detail(step, isOpen) {
  const parts = [
    step.workflow_id && link("Open the workflow", workflowHref(step.workflow_id)),
    isOpen && step.until && [step.kind === "sleep" ? "Until " : "Times out ", time(step.until), muted(` (${relative(step.until)})`)],
    isOpen && !step.until && step.kind === "signal" && "No timeout",
    step.result !== null && (step.status === "unstorable" ? sentence(step.result) : result(step.result)),
  ].filter(Boolean);
  return parts.length ? parts.map((part) => h("div", null, part)) : muted("–");
}

/** `steps` may be the error that came in their place. */
export function stepsCard(job, steps) {
  if (steps instanceof Error) return card("Steps", padded(muted(sentence(steps.message))));
  // A job that is cancelled in the middle of a wait keeps the record of it.
  const isOpen = (step) => step.status === "waiting" && !job.completed_at;
  const state = (step) => (step.status === "waiting" && !isOpen(step) ? ["quiet", "Cut short"] : STATES[step.status]);
  return steps.length > 0 && card("Steps",
    table(steps.toSorted((one, other) => isOpen(other) - isOpen(one)), (step) => step.name, [
      ["Step", (step) => twoLines(step.name, KINDS[step.kind]), "name"],
      ["Status", (step) => pill(...state(step))],
      ["Detail", (step) => detail(step, isOpen(step)), "prose"],
    ]),
    job.status === "completed" && muted("Results are not kept once a job completes"));
}

async function clearAndRetry(job, steps) {
  const hint = (step) => `${KINDS[step.kind]}${step.result === null ? "" : ` · ${step.status === "done" ? "recorded " : ""}${JSON.stringify(step.result).slice(0, LONGEST_INLINE)}`}`;
  const answers = await confirmed({
    title: "Which steps should run again?",
    text: "Their results are deleted for good, and their work is done again. The other steps keep theirs.",
    verb: "Clear and retry",
    fields: h("div", { class: "choices" }, checkbox("all", "All steps"), steps.map((step, place) => checkbox(`step-${place}`, step.name, hint(step)))),
  });
  if (!answers) return;
  const names = steps.filter((_, place) => `step-${place}` in answers).map((step) => step.name);
  if (!answers.all && !names.length) return toast("warn", "No step was chosen, so the job was not retried.");
  await send("POST", v1`jobs/${job.id}/retry`, { clear_steps: "all" in answers || names });
  toast("good", `Cleared ${answers.all ? "all steps" : counted(names.length, "step")}. The job will run again.`);
}

export const clearStepsButton = (job, steps) =>
  steps.length > 0 && actionButton("Clear steps and retry", () => clearAndRetry(job, steps), { key: "clear" });

const valueIn = (text) => parseJson(text.trim() || "null");

/** The browser then keeps the dialog open, with what was typed. */
function refuseUnlessJson({ target }) {
  try {
    valueIn(target.value);
    target.setCustomValidity("");
  } catch {
    target.setCustomValidity("This is not JSON. Text needs double quotes.");
  }
}

export async function signal(job, steps) {
  const awaited = steps instanceof Error ? null : steps.find((step) => step.kind === "signal" && step.status === "waiting");
  const answers = await confirmed({
    title: `Signal this ${job.type} job?`,
    text: "A signal that comes early is kept. Of those with one name, only the first counts.",
    verb: "Send",
    kind: "primary",
    fields: [
      field("Name", input("name", awaited?.name, { required: true, maxlength: 255 })),
      field("Value", h("textarea", { name: "value", rows: 3, class: "mono", spellcheck: "false", oninput: refuseUnlessJson }), "JSON. With none, the handler gets true."),
    ],
  });
  if (!answers) return;
  const { created } = await send("POST", v1`jobs/${job.id}/signals/${answers.name}`, { value: valueIn(answers.value) });
  if (created) toast("good", `Sent the signal ${answers.name}.`);
  else toast("warn", `The job has already had the signal ${answers.name}, and keeps its first value.`);
}
