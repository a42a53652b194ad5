import { go, scheduleHref } from "../address.js";
import { ApiError, canWrite, get, orError, send, v1, withQuery } from "../api.js";
import { h, patch } from "../dom.js";
import { sentence } from "../format.js";
import { toast } from "../ui/actions.js";
import { comingRuns } from "../ui/coming-runs.js";
import { inFormWords } from "../ui/form-words.js";
import { card, columns, empty, heading, linkButton, muted, notice } from "../ui/widgets.js";
import { BLANK, readSchedule, readTiming, scheduleFields } from "./schedule-fields.js";

const TYPING_MS = 200;

// Each visit's form is kept here. A refresh that rebuilt it would lose what the viewer had seen and typed.
const forms = new WeakMap();

const load = ({ parts: [, id] }) => (id ? get(v1`schedules/${id}`) : BLANK);

/** Keeps `panel` showing when the schedule would run if the form were saved. `id` is that of a stored one. */
function followTiming(form, panel, id) {
  const read = () => ({ ...readTiming(form), name: form.elements.name.value.trim() || null });
  const stored = read();
  let timer, wanted;
  async function preview() {
    // An interval counts from its schedule's creation, and jitter outlasts a rename, so an edit is previewed as one.
    const timing = id ? changes(stored, read()) : read();
    if (JSON.stringify(timing) === wanted) return;
    const mine = (wanted = JSON.stringify(timing));
    const reply = await orError(send("POST", id ? v1`schedules/${id}/preview` : v1`schedules/preview`, timing));
    if (mine !== wanted) return;
    if (reply.isPassing) wanted = null;
    if (reply instanceof Error) return patch(panel, notice("bad", inFormWords(form, reply.message).text));
    const countsFromSave = !id && !timing.starts_at && /@every/i.test(timing.cron_expression);
    patch(panel, [
      h("p", { class: "summary" }, reply.description),
      comingRuns(reply),
      countsFromSave && h("small", null, "The interval counts from the moment that you save. To fix its times, fill in “Starts at”."),
    ]);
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

const formOf = (schedule) => h("form", null, scheduleFields(schedule));
const valuesIn = (form) => Object.fromEntries(new FormData(form));

/** Bring into `form` what has changed since `seen`. Returns the controls that were also typed in, which stay as typed. */
function catchUp(form, seen, latest) {
  const clashes = [];
  for (const [name, typed] of Object.entries(valuesIn(form))) {
    if (latest[name] === seen[name] || latest[name] === typed) continue;
    if (typed === seen[name]) form.elements[name].value = latest[name];
    else clashes.push(form.elements[name]);
  }
  return clashes;
}

function clashMessage(clashes, latest) {
  const changed = clashes.map(({ name, labels }) => `${labels[0].textContent} is now ${latest[name] ? `“${latest[name]}”` : "empty"}`);
  return `Not saved: this schedule was changed while you were editing it. ${changed.join("; ")}. Save again to replace that with what is in the form.`;
}

/** A refusal that is about a field is shown under it, and any other above the buttons. */
function showRefusal(form, trouble, { text, control }) {
  patch(trouble, notice("bad", text));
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
  const form = h("form", { class: "schedule-form", key: Math.random(), onsubmit }, columns(scheduleFields(schedule), [card("Preview", panel), buttons]));
  let seen = valuesIn(form);
  let isSaving = false;
  followTiming(form, panel, schedule.id);

  /** A calendar or a backoff is sent whole, so the form must first have the latest of every part. */
  async function saveChanges() {
    const stored = await get(v1`schedules/${schedule.id}`);
    const storedForm = formOf(stored);
    const clashes = catchUp(form, seen, valuesIn(storedForm));
    seen = valuesIn(storedForm);
    if (clashes.length) {
      showRefusal(form, trouble, { text: clashMessage(clashes, seen), control: clashes[0] });
      return null;
    }
    const path = withQuery(v1`schedules/${schedule.id}`, { if_updated_at: stored.updated_at });
    return send("PUT", path, changes(readSchedule(storedForm), readSchedule(form)));
  }

  async function onsubmit(event) {
    event.preventDefault();
    if (isSaving) return;
    isSaving = true;
    try {
      const saved = await (schedule.id ? saveChanges() : send("POST", v1`schedules`, readSchedule(form)));
      if (!saved) return;
      toast("good", `Saved ${saved.name}.`);
      for (const warning of saved.warnings) toast("warn", sentence(warning));
      go(scheduleHref(saved.id));
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      showRefusal(form, trouble, inFormWords(form, error.message));
    } finally {
      isSaving = false;
    }
  }
  return form;
}

function render(schedule, address) {
  const parent = schedule.id ? { name: schedule.name, href: scheduleHref(schedule.id) } : { name: "Schedules", href: "#/schedules" };
  if (!forms.has(address) && canWrite()) forms.set(address, scheduleForm(schedule, parent.href));
  return [
    heading(schedule.id ? "Edit schedule" : "New schedule", { parent }),
    schedule.owner && notice("warn", `This schedule is declared by ${schedule.owner}, which undoes edits when it next starts or is applied.`),
    canWrite() ? forms.get(address) : empty("keys", "Your key can only read", "Sign in with a write key to change schedules."),
  ];
}

export default { title: "Schedule", refreshMs: () => null, load, render };
