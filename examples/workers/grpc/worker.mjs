// A Tickwheel worker on a gRPC stream, for Node 18 or later. Run `npm install` here first.
//
//   TICKWHEEL_GRPC_ADDRESS=127.0.0.1:50051 TICKWHEEL_API_KEY=... node worker.mjs QUEUE
import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

// In a project of your own, keep a copy of this file beside the worker.
const proto = new URL("../../../services/planner/tickwheel_planner/grpc_api/tickwheel.proto", import.meta.url);
const address = process.env.TICKWHEEL_GRPC_ADDRESS ?? "127.0.0.1:50051";
const leaseSeconds = Number(process.env.LEASE_SECONDS ?? 30);
const concurrency = Number(process.env.CONCURRENCY ?? 4);
const order = { queueName: process.argv[2], workerId: `${hostname()}-${process.pid}`, leaseDurationSecs: leaseSeconds };

// Your work goes here. `signal` aborts when the job has timed out, been cancelled or gone to another worker.
const handlers = new Map([
  ["greet", async (payload) => ({ greeting: `Hello, ${payload.name}` })],
  ["sleep", (payload, signal) => sleep(payload.seconds * 1000, null, { signal })],
]);

const { QueueService } = grpc.loadPackageDefinition(loadSync(fileURLToPath(proto), { oneofs: true })).spooled.v1;
const client = new QueueService(address, grpc.credentials.createInsecure());
const running = new Set();
// Answers come in the order of the requests. These are sent again on a new stream, which is safe.
const unanswered = [];
let stream = null;
let stopping = false;

// Resolves to the planner's refusal, if there is one.
async function ask(request) {
  for (;;) {
    const { error } = await new Promise((resolve) => {
      unanswered.push({ request, resolve });
      stream?.write(request);
    });
    if (error?.code !== "SERVICE_UNAVAILABLE") return error;
    await sleep(1000);
  }
}

function fromValue(value) {
  if (value.kind === "structValue") return fromStruct(value.structValue);
  if (value.kind === "listValue") return (value.listValue.values ?? []).map(fromValue);
  return value.kind === "nullValue" ? null : value[value.kind];
}

function fromStruct(struct) {
  return Object.fromEntries(Object.entries(struct.fields ?? {}).map(([name, value]) => [name, fromValue(value)]));
}

async function run(job) {
  const lease = { jobId: job.id, leaseId: job.leaseId };
  const lost = new AbortController();
  const renewing = setInterval(async () => {
    if (await ask({ renewLease: { ...lease, extensionSecs: leaseSeconds } })) lost.abort();
  }, (leaseSeconds * 1000) / 3);
  try {
    if (!handlers.has(job.type)) throw new Error(`no handler for ${job.type}`);
    const payload = job.payloadJson ? JSON.parse(job.payloadJson) : job.payload ? fromStruct(job.payload) : null;
    const result = await handlers.get(job.type)(payload, lost.signal);
    const refusal = await ask({ complete: { ...lease, resultJson: JSON.stringify(result) } });
    if (refusal && refusal.code !== "LEASE_EXPIRED") throw new Error(refusal.message);
  } catch (error) {
    await ask({ fail: { ...lease, error: String(error) || "failed" } });
  } finally {
    clearInterval(renewing);
  }
}

function quit(reason) {
  console.error(reason);
  process.exit(1);
}

function connect() {
  const metadata = new grpc.Metadata({ waitForReady: true });
  metadata.set("x-api-key", process.env.TICKWHEEL_API_KEY ?? "");
  stream = client.ProcessJobs(metadata);
  // A new stream does not count the jobs that an earlier one sent.
  const inherited = new Set(running);
  const askForJobs = () => {
    stream?.write({ dequeue: { ...order, maxJobs: stopping ? 0 : Math.max(0, concurrency - inherited.size) } });
  };
  for (const work of inherited) work.then(() => inherited.delete(work)).then(askForJobs);
  askForJobs();
  for (const { request } of unanswered) stream.write(request);

  stream.on("data", (response) => {
    if (response.job) {
      const work = run(response.job).then(() => running.delete(work));
      running.add(work);
    } else if (response.jobId) unanswered.shift().resolve(response);
    else if (response.error.code === "SERVICE_UNAVAILABLE") setTimeout(askForJobs, 1000);
    else quit(response.error.message);
  });
  stream.on("error", (error) => {
    const refusals = [grpc.status.UNAUTHENTICATED, grpc.status.PERMISSION_DENIED, grpc.status.UNIMPLEMENTED];
    if (refusals.includes(error.code)) quit(error.message);
    stream = null;
    setTimeout(connect, 1000);
  });
}

async function stop() {
  stopping = true;
  stream?.write({ dequeue: { ...order, maxJobs: 0 } });
  await sleep(200); // a job may be on its way
  while (running.size) await Promise.all(running);
  process.exit(0);
}

for (const name of ["SIGINT", "SIGTERM"]) process.once(name, stop);
if (!order.queueName || !process.env.TICKWHEEL_API_KEY) quit("usage: TICKWHEEL_API_KEY=... node worker.mjs QUEUE");
connect();
// The stream waits in silence for a planner, which would hide a wrong address.
client.waitForReady(Date.now() + 5000, (error) => {
  if (error) console.error(`waiting for a planner at ${address}; check TICKWHEEL_GRPC_ADDRESS and --grpc-port`);
});
