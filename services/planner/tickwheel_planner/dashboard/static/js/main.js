// Starts the dashboard: finds out who is signed in, and shows the page that the address names.

import { currentAddress } from "./address.js";
import { followSignIn, get, orError, own, send, setViewer, viewer } from "./api.js";
import { watchAttention } from "./attention.js";
import { patch } from "./dom.js";
import { keepDraft, restoreDraft } from "./drafts.js";
import { sentence } from "./format.js";
import { REFRESH_MS, show, stop } from "./live.js";
import cluster from "./pages/cluster.js";
import deadLetters from "./pages/dead-letters.js";
import forecast from "./pages/forecast.js";
import job from "./pages/job.js";
import jobs from "./pages/jobs.js";
import key from "./pages/key.js";
import keys from "./pages/keys.js";
import notFound from "./pages/not-found.js";
import overview from "./pages/overview.js";
import queues from "./pages/queues.js";
import report from "./pages/report.js";
import schedule from "./pages/schedule.js";
import scheduleForm from "./pages/schedule-form.js";
import schedules from "./pages/schedules.js";
import { signInPage, waitingPage } from "./pages/sign-in.js";
import workflow from "./pages/workflow.js";
import workflows from "./pages/workflows.js";
import { markSection, shell } from "./shell.js";
import { toast } from "./ui/actions.js";

export const PAGES = new Map(
  Object.entries({
    "": overview,
    schedules,
    "schedules/*": schedule,
    "schedules/*/edit": scheduleForm,
    "new-schedule": scheduleForm,
    jobs,
    "jobs/*": job,
    workflows,
    "workflows/*": workflow,
    "dead-letters": deadLetters,
    keys,
    "keys/*": key,
    queues,
    forecast,
    report,
    cluster,
  }),
);
const app = document.getElementById("app");

async function route() {
  const address = currentAddress();
  if (address.parts[0] === "sign-in") return start();
  if (!viewer) return;
  closeDialogs();
  markSection(sectionOf(address));
  const pattern = address.parts.map((part, place) => (place === 1 ? "*" : part)).join("/");
  await show(PAGES.get(pattern) ?? notFound, address);
}

const sectionOf = ({ parts: [first] }) => (first === "new-schedule" ? "schedules" : first);
const closeDialogs = () => document.querySelectorAll("dialog").forEach((dialog) => dialog.close());

function askForKey(problem) {
  closeDialogs();
  document.title = "Sign in · Tickwheel";
  app.replaceChildren(signInPage(problem));
  app.querySelector("input").focus();
}

/** Returns the viewer or null, or else the error. A link that is refused is named in `refusal`. */
async function identify() {
  const [first, link] = currentAddress().parts;
  let refusal = null;
  if (first === "sign-in") {
    const reply = await orError(send("POST", own`sign-in`, undefined, { "X-Sign-In-Link": encodeURIComponent(link) }));
    // The link stays in the address until it has had an answer, so that a reload tries it again too.
    if (!reply.isPassing) history.replaceState(null, "", "#/");
    if (reply.isPassing || !(reply instanceof Error)) return { found: reply };
    refusal = reply;
  }
  // A browser that is still signed in may open a link that has been used.
  return { found: await orError(get(own`sign-in`)), refusal };
}

async function start() {
  clearTimeout(nextStart);
  if (viewer) setViewer(null, "replaced");
  if (!app.querySelector(".waiting")) app.replaceChildren(waitingPage());
  const { found, refusal } = await identify();
  if (found?.isPassing) {
    // An outage says nothing of who is signed in, so it must not lead to the form.
    patch(app, waitingPage(sentence(found.message)));
    nextStart = setTimeout(start, REFRESH_MS);
  } else if (found && !(found instanceof Error)) setViewer(found);
  else if (!viewer) askForKey((found ?? refusal) && sentence((found ?? refusal).message));
}

function showViewer({ detail: { before, why } }) {
  const view = stop();
  clearTimeout(nextStart);
  watchAttention();
  if (why === "here") otherTabs.postMessage("changed");
  if (why === "replaced") return closeDialogs();
  if (why === "ended") keepDraft(before, view);
  if (!viewer) return askForKey(why === "ended" && "Your sign-in has ended. Sign in again to carry on.");
  if (before) document.getElementById("toasts").replaceChildren();
  app.replaceChildren(shell());
  if (restoreDraft(viewer)) markSection(sectionOf(currentAddress()));
  else route();
  if (before && why === "elsewhere") toast("info", `Another tab has signed in, so this one now shows the tenant ${viewer.tenant}.`);
}

let nextStart;
const otherTabs = new BroadcastChannel("tickwheel-sign-in");
otherTabs.onmessage = () => orError(followSignIn());
addEventListener("hashchange", route);
addEventListener("viewerchange", showViewer);
start();
