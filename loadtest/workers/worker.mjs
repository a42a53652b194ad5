// One worker with four ways to reach the planner: node worker.mjs WAY ADDRESS QUEUE CONCURRENCY
import { appendFileSync } from "node:fs";
import http from "node:http";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

const [way, address, queue] = process.argv.slice(2);
const concurrency = Number(process.argv[5]);
const key = process.env.TICKWHEEL_ADMIN_KEY;

// The notes have the layout of loadtest/harness/recorder.py.
const notes = [];
const note = (job) => notes.push(job.n, job.due, (performance.timeOrigin + performance.now()) / 1000);
setInterval(() => {
  if (notes.length) appendFileSync(`${process.env.BENCH_STARTS}/${process.pid}.bin`, new Float64Array(notes.splice(0)));
}, 200);

// A job of the type "counted" is noted once the planner has confirmed its completion, and any other as it starts.
async function run(job, complete) {
  if (job.type !== "counted") note(job);
  await complete();
  if (job.type === "counted") note(job);
}

function overGrpc(isBatched) {
  const require = createRequire(new URL("../../examples/workers/grpc/", import.meta.url));
  const grpc = require("@grpc/grpc-js");
  const proto = new URL("../../services/planner/tickwheel_planner/grpc_api/tickwheel.proto", import.meta.url);
  const { QueueService } = grpc.loadPackageDefinition(require("@grpc/proto-loader").loadSync(fileURLToPath(proto))).spooled.v1;
  const metadata = new grpc.Metadata();
  metadata.set("x-api-key", key);
  const stream = new QueueService(address, grpc.credentials.createInsecure()).ProcessJobs(metadata);
  const unanswered = [];
  const batch = [];
  function send(request) {
    if (!isBatched) stream.write(request);
    else if (batch.push(request) === 1) setImmediate(() => stream.write({ batch: batch.splice(0) }));
  }
  const complete = (job) =>
    new Promise((resolve) => {
      unanswered.push(resolve);
      send({ complete: { jobId: job.id, leaseId: job.leaseId } });
    });
  function receive({ job, error }) {
    if (error) throw new Error(error.message);
    if (!job) return unanswered.shift()();
    const { n, due } = job.payload.fields;
    run({ type: job.type, n: n.numberValue, due: due.numberValue }, () => complete(job));
  }
  stream.on("data", (response) => (response.batch ?? [response]).forEach(receive));
  send({ dequeue: { queueName: queue, workerId: way, maxJobs: concurrency } });
}

// Node's own client on kept connections, which costs less than fetch.
const agent = new http.Agent({ keepAlive: true });
const [host, port] = address.split(":");
const headers = { Authorization: `Bearer ${key}`, "Content-Type": "application/json" };

function post(path, body) {
  return new Promise((resolve, reject) => {
    const request = http.request({ host, port, path: `/api/v1${path}`, method: "POST", headers, agent }, (reply) => {
      let text = "";
      reply.setEncoding("utf8").on("data", (part) => (text += part));
      reply.on("end", () => (reply.statusCode === 200 ? resolve(JSON.parse(text)) : reject(new Error(text))));
    });
    // The planner closes a connection that has been idle, and a request may just cross that.
    request.on("error", (error) => (request.reusedSocket ? resolve(post(path, body)) : reject(error)));
    request.end(JSON.stringify(body));
  });
}

const claim = async (limit) => (await post("/jobs/claim", { queue_name: queue, worker_id: way, limit, wait_seconds: 60 })).jobs;
const runOverHttp = (job) =>
  run({ type: job.type, ...job.payload }, () => post(`/jobs/${job.id}/complete`, { lease_id: job.lease_id }));

// One claim at a time asks for as many jobs as there are free slots.
async function inBatches() {
  let free = concurrency;
  let onFree = () => {};
  for (;;) {
    if (!free) await new Promise((resolve) => (onFree = resolve));
    for (const job of await claim(Math.min(free, 100))) {
      free--;
      runOverHttp(job).then(() => onFree(free++));
    }
  }
}

// Each slot claims for itself, as in examples/workers/worker.mjs.
function inLoops() {
  Array.from({ length: concurrency }, async () => {
    for (;;) for (const job of await claim(1)) await runOverHttp(job);
  });
}

if (way.startsWith("grpc")) overGrpc(way === "grpc-batches");
else if (way === "http-batches") inBatches();
else inLoops();
