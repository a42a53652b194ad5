// Refreshing a page as soon as an event concerns it. Its timer goes on too, for logs and progress, which make no events.

import { currentAddress } from "./address.js";
import { v1, withQuery } from "./api.js";
import { refreshNow } from "./live.js";

const EVENTS = ["job.status", "workflow.running", "workflow.completed", "workflow.failed", "workflow.cancelled", "reset"];
// A busy workflow has thousands of events a second.
const LEAST_GAP_MS = 500;

let source = null;
let path = null;
let timer = null;
let refreshedAt = 0;

function close() {
  source?.close();
  clearTimeout(timer);
  source = timer = null;
}

function refreshSoon() {
  timer ??= setTimeout(() => {
    [timer, refreshedAt] = [null, Date.now()];
    refreshNow();
  }, Math.max(0, refreshedAt + LEAST_GAP_MS - Date.now()));
}

function open(filter) {
  source = new EventSource(withQuery(v1`events`, filter));
  for (const name of EVENTS) source.addEventListener(name, refreshSoon);
}

/** The page, refreshed by the events whose `field` is the id in its address. */
export const following = (field, page) => ({
  ...page,
  async load(address) {
    const data = await page.load(address);
    // A browser does not reconnect after a refusal, such as a 503 while Kafka is away.
    if (source?.readyState === EventSource.CLOSED) close();
    if (!source && !document.hidden && address.path === currentAddress().path) {
      path = address.path;
      open({ [field]: address.parts[1] });
    }
    return data;
  },
});

// A browser has only six connections to a host, so a tab that is hidden gives up its stream until its next refresh.
addEventListener("visibilitychange", close);
addEventListener("viewerchange", close);
addEventListener("hashchange", () => currentAddress().path === path || close());
