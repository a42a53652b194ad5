// A Tickwheel worker for Node 18 or later, with no packages.
//
//   TICKWHEEL_URL=http://localhost:8080 TICKWHEEL_API_KEY=... node worker.mjs QUEUE
import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";

const queue = process.argv[2];
const url = `${process.env.TICKWHEEL_URL ?? "http://localhost:8080"}/api/v1`;
const leaseSeconds = Number(process.env.LEASE_SECONDS ?? 30);
const concurrency = Number(process.env.CONCURRENCY ?? 4);

// Your work goes here. `signal` aborts when the job has timed out, been cancelled or gone to another worker.
const handlers = new Map([
  ["greet", async (payload) => ({ greeting: `Hello, ${payload.name}` })],
  ["sleep", (payload, signal) => sleep(payload.seconds * 1000, null, { signal })],
]);

// The status is 503 when the planner cannot be reached.
async function post(path, body) {
  const request = {
    method: "POST",
    headers: { Authorization: `Bearer ${process.env.TICKWHEEL_API_KEY}`, "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(30_000),
  };
  try {
    const reply = await fetch(url + path, request);
    return { status: reply.status, body: await reply.json() };
  } catch (error) {
    return { status: 503, body: { message: error.message } };
  }
}

// Both complete and fail are safe to repeat.
async function report(job, verb, fields) {
  for (let tries = 1; ; tries++) {
    const reply = await post(`/jobs/${job.id}/${verb}`, { lease_id: job.lease_id, ...fields });
    if (reply.status < 500 || tries === 5) return reply;
    await sleep(1000);
  }
}

async function run(job) {
  const lost = new AbortController();
  const heartbeat = setInterval(async () => {
    const renewal = { lease_id: job.lease_id, lease_duration_secs: leaseSeconds };
    if ((await post(`/jobs/${job.id}/heartbeat`, renewal)).status === 409) lost.abort();
  }, (leaseSeconds * 1000) / 3);
  try {
    if (!handlers.has(job.type)) throw new Error(`no handler for ${job.type}`);
    const reply = await report(job, "complete", { result: await handlers.get(job.type)(job.payload, lost.signal) });
    if (reply.status === 413 || reply.status === 422) throw new Error(reply.body.message);
  } catch (error) {
    await report(job, "fail", { error: String(error) || "failed" });
  } finally {
    clearInterval(heartbeat);
  }
}

let stopping = false;
for (const name of ["SIGINT", "SIGTERM"]) process.once(name, () => (stopping = true));

async function serve() {
  const claim = {
    queue_name: queue,
    worker_id: `${hostname()}-${process.pid}`,
    lease_duration_secs: leaseSeconds,
    wait_seconds: 5,
  };
  while (!stopping) {
    const { status, body } = await post("/jobs/claim", claim);
    if (status >= 500) await sleep(1000);
    else if (status !== 200) throw new Error(body.message);
    else for (const job of body.jobs) await run(job);
  }
}

await Promise.all(Array.from({ length: concurrency }, serve));
