// Starts the dashboard: finds out who is signed in, and shows the page that the address names.

import { currentAddress } from "./address.js";
import { get, orError, own, send, setViewer, viewer } from "./api.js";
import { sentence } from "./format.js";
import { show, stop } from "./live.js";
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
import { signInPage } from "./pages/sign-in.js";
import workflow from "./pages/workflow.js";
import workflows from "./pages/workflows.js";
import { markSection, shell } from "./shell.js";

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
  markSection(address.parts[0] === "new-schedule" ? "schedules" : address.parts[0]);
  const pattern = address.parts.map((part, place) => (place === 1 ? "*" : part)).join("/");
  await show(PAGES.get(pattern) ?? notFound, address);
}

const closeDialogs = () => document.querySelectorAll("dialog").forEach((dialog) => dialog.close());

function askForKey(problem) {
  closeDialogs();
  document.title = "Sign in · Tickwheel";
  app.replaceChildren(signInPage(problem));
  app.querySelector("input").focus();
}

async function start() {
  const [first, link] = currentAddress().parts;
  let refusal = null;
  if (first === "sign-in") {
    history.replaceState(null, "", "#/");
    const reply = await orError(send("POST", own`sign-in`, undefined, { "X-Sign-In-Link": encodeURIComponent(link) }));
    if (!(reply instanceof Error)) return setViewer(reply);
    refusal = reply;
  }
  // A browser that is still signed in may open a link that has been used.
  const found = await orError(get(own`sign-in`));
  if (found instanceof Error) refusal = found;
  setViewer(found instanceof Error ? null : found);
  if (refusal && !viewer) askForKey(sentence(refusal.message));
}

addEventListener("hashchange", route);
addEventListener("viewerchange", () => {
  stop();
  if (!viewer) return askForKey();
  app.replaceChildren(shell());
  route();
});
addEventListener("signinend", () => {
  setViewer(null);
  askForKey("Your sign-in has ended. Sign in again to carry on.");
});
start();
