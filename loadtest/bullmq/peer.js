// BullMQ's side of the comparison: `node peer.js worker CONCURRENCY` or `node peer.js submit PLAN`.
// It writes start times as handlers.py does.
const fs = require("fs");
const path = require("path");
const { Queue, Worker } = require("bullmq");

const url = new URL(process.env.BENCH_REDIS_URL);
const connection = { host: url.hostname, port: Number(url.port) };
const now = () => (performance.timeOrigin + performance.now()) / 1000;

function work(concurrency) {
  const starts = [];
  const file = path.join(process.env.BENCH_STARTS, `${process.pid}.bin`);
  setInterval(() => starts.length && fs.appendFileSync(file, Float64Array.from(starts.splice(0))), 200);
  const handle = async ({ data }) => {
    starts.push(data.n, data.due, now());
  };
  new Worker("bench", handle, { connection, concurrency }).on("error", console.error);
}

async function submit({ count, first_ms, gap_ms }) {
  const queue = new Queue("bench", { connection });
  for (let low = 0; low < count; low += 1000) {
    const timestamp = Date.now();
    const batch = [];
    for (let n = low; n < Math.min(low + 1000, count); n++) {
      const due = first_ms + Math.floor(n * gap_ms);
      const opts = { timestamp, delay: Math.max(0, due - timestamp), removeOnComplete: true };
      batch.push({ name: "noop", data: { n, due: due / 1000, pad: "x".repeat(100) }, opts });
    }
    await queue.addBulk(batch);
  }
  await queue.close();
}

const [, , role, argument] = process.argv;
role === "worker" ? work(Number(argument)) : submit(JSON.parse(argument));
