// What needs attention now. It is asked for apart from any page, so it stays true while a page is held, paused or failing.

import { get, v1, viewer } from "./api.js";
import { h, patch } from "./dom.js";
import { sentence } from "./format.js";
import { attentionCard, attentionSummary } from "./ui/problems.js";

const PACE_MS = 2000;
const TIMEOUT_MS = 7000;
const HIDDEN_MS = 250;

// Finished jobs are counted as their events reach Kafka, so during these problems the figures stand still.
const STALLING = ["kafka_away", "no_dispatcher", "audit_behind"];

let latest = null;
let asking = null;
let timer;

/** The whole list, for a page to show. Both elements keep themselves up to date. */
export const attentionPanel = h("div", { key: "attention", class: "attention" });
export const attentionLink = h("div", { id: "attention" });

/** Having no answer is itself the worst problem. */
const cannotTell = (error) => ({
  isUnknown: true,
  lost_services: [],
  problems: [{
    kind: "unknown",
    level: "serious",
    title: "The cluster’s state is unknown",
    cause: sentence(error.message),
    advice: "`tickwheel doctor` checks Redis and Kafka without the planner.",
  }],
});

function paint(attention) {
  latest = attention;
  patch(attentionPanel, attentionCard(attention));
  patch(attentionLink, attentionSummary(attention));
}

async function ask() {
  const who = viewer;
  // Any fault must replace the list, since an old all-clear would stand for good.
  const reply = await get(v1`attention`, {}, TIMEOUT_MS).catch((error) => error);
  if (viewer !== who) return cannotTell(new Error("the sign-in has changed"));
  paint(reply?.problems ? reply : cannotTell(reply instanceof Error ? reply : new Error("the reply is not a planner’s")));
  clearTimeout(timer);
  timer = setTimeout(askIfSeen, PACE_MS);
  return latest;
}

function askIfSeen() {
  if (!document.hidden) return (asking = ask());
  // A tab that comes back must not open on an old all-clear.
  if (latest) paint(null);
  timer = setTimeout(askIfSeen, HIDDEN_MS);
}

/** Start again for whoever is signed in now. */
export function watchAttention() {
  clearTimeout(timer);
  paint(null);
  if (viewer) asking = ask();
}

export const areFiguresStalled = ({ problems }) => problems.some((problem) => STALLING.includes(problem.kind));

/** The latest list. This waits only for the first. */
export const currentAttention = async () => latest ?? (await asking);
