import { go, scheduleHref } from "../address.js";
import { ApiError, canWrite, get, orError, send, v1 } from "../api.js";
import { h, patch } from "../dom.js";
import { sentence } from "../format.js";
import { toast } from "../ui/actions.js";
import { comingRuns } from "../ui/coming-runs.js";
import { card, columns, empty, heading, linkButton, muted, notice } from "../ui/widgets.js";
import { BLANK, readSchedule, readTiming, scheduleFields } from "./schedule-fields.js";

const TYPING_MS = 200;

const load = ({ parts: [, id] }) => (id ? get(v1`schedules/${id}`) : BLANK);

/** Keeps `panel` showing when the form's timing would run. */
function followTiming(form, panel) {
  let timer, wanted;
  async function preview() {
    const timing = readTiming(form);
    if (JSON.stringify(timing) === wanted) return;
    const mine = (wanted = JSON.stringify(timing));
    const reply = await orError(send("POST", v1`schedules/preview`, timing));
    if (mine !== wanted) return;
    if (reply.isPassing) wanted = null;
    if (reply instanceof Error) patch(panel, notice("bad", sentence(reply.message)));
    else patch(panel, [h("p", { class: "summary" }, reply.description), comingRuns(reply)]);
  }
  form.oninput = (event) => {
    event.target.ariaInvalid = null;
    clearTimeout(timer);
    timer = setTimeout(preview, TYPING_MS);
  };
  preview();
}

/** Only what was changed is sent, so that an edit leaves alone what the form cannot show exactly. */
const changes = (before, after) =>
  Object.fromEntries(Object.entries(after).filter(([name, value]) => JSON.stringify(value) !== JSON.stringify(before[name])));

/** A refusal that begins with the name of a field is shown under it, and any other above the buttons. */
function showRefusal(form, trouble, message) {
  const control = form.elements.namedItem(message.match(/^([\w.]+):/)?.[1].split(".").at(-1) ?? "");
  patch(trouble, notice("bad", sentence(message)));
  if (!control) return form.querySelector(".actions").before(trouble);
  control.parentElement.append(trouble);
  control.closest("details")?.setAttribute("open", "");
  control.ariaInvalid = "true";
  control.focus();
}

function scheduleForm(schedule, backHref) {
  const panel = h("div", { class: "padded", "aria-live": "polite" }, muted("Working it out…"));
  const trouble = h("div", { role: "alert" });
  const buttons = h("div", { class: "actions" },
    h("button", { class: "button primary" }, schedule.id ? "Save changes" : "Create schedule"), linkButton("Cancel", backHref));
  const form = h("form", { class: "schedule-form", onsubmit }, columns(scheduleFields(schedule), [card("Preview", panel), buttons]));
  const before = readSchedule(form);
  followTiming(form, panel);

  async function onsubmit(event) {
    event.preventDefault();
    try {
      const fields = readSchedule(form);
      const saved = schedule.id
        ? await send("PUT", v1`schedules/${schedule.id}`, changes(before, fields))
        : await send("POST", v1`schedules`, fields);
      toast("good", `Saved ${saved.name}.`);
      for (const warning of saved.warnings) toast("warn", sentence(warning));
      go(scheduleHref(saved.id));
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      showRefusal(form, trouble, error.message);
    }
  }
  return form;
}

function render(schedule) {
  const parent = schedule.id ? { name: schedule.name, href: scheduleHref(schedule.id) } : { name: "Schedules", href: "#/schedules" };
  return [
    heading(schedule.id ? "Edit schedule" : "New schedule", { parent }),
    schedule.owner && notice("warn", `This schedule is declared by ${schedule.owner}, which undoes edits when it next starts or is applied.`),
    canWrite() ? scheduleForm(schedule, parent.href) : empty("keys", "Your key can only read", "Sign in with a write key to change schedules."),
  ];
}

export default { title: "Schedule", refreshMs: () => null, load, render };
