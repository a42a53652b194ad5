// BullMQ on ioredis, deleting each job as it completes. It mirrors adapter.py and harness/recorder.py.
const fs = require("fs");
const path = require("path");
const readline = require("readline");
const { setTimeout: sleep } = require("timers/promises");
const { Queue, Worker } = require("bullmq");

const url = new URL(process.env.BENCH_REDIS_URL);
const connection = { host: url.hostname, port: Number(url.port) };
const pad = "x".repeat(100);
const now = () => (performance.timeOrigin + performance.now()) / 1000;

function work() {
  const starts = [];
  const file = fs.openSync(path.join(process.env.BENCH_STARTS, `${process.pid}.bin`), "a");
  setInterval(() => starts.length && fs.appendFileSync(file, Float64Array.from(starts.splice(0))), 200);
  const handle = async ({ data }) => {
    starts.push(data.n, data.due, now());
  };
  new Worker("bench", handle, { connection, ...JSON.parse(process.env.BENCH_TUNING) }).on("error", console.error);
}

async function addDelayed(queue, { first, count, first_ms, gap_ms, priorities }) {
  for (let low = 0; low < count; low += 1000) {
    const timestamp = Date.now();
    const batch = [];
    for (let index = low; index < Math.min(low + 1000, count); index++) {
      const due = first_ms + Math.floor(index * gap_ms);
      const opts = { timestamp, delay: Math.max(0, due - timestamp), removeOnComplete: true };
      if (priorities) opts.priority = 1 + ((first + index) % priorities);
      batch.push({ name: "noop", data: { n: first + index, due: due / 1000, pad }, opts });
    }
    await queue.addBulk(batch);
  }
}

async function addSingly(queue, { first, count, gap_ms }) {
  const began = Date.now();
  for (let index = 0; index < count; index++) {
    await sleep(Math.max(0, began + index * gap_ms - Date.now()));
    await queue.add("noop", { n: first + index, due: now(), pad }, { removeOnComplete: true });
  }
}

async function submit() {
  const queue = new Queue("bench", { connection });
  await queue.waitUntilReady();
  console.log("ready");
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const plan = JSON.parse(line);
    await (plan.first_ms === null ? addSingly : addDelayed)(queue, plan);
    console.log("stored");
  }
  process.exit();
}

process.argv[2] === "worker" ? work() : submit();
