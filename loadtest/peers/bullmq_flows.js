// BullMQ's flows, deleting each job as it completes. It mirrors flow_adapter.py and harness/members.py.
const fs = require("fs");
const path = require("path");
const readline = require("readline");
const { FlowProducer, Worker } = require("bullmq");

const url = new URL(process.env.BENCH_REDIS_URL);
const connection = { host: url.hostname, port: Number(url.port) };
const pad = "x".repeat(100);
const now = () => (performance.timeOrigin + performance.now()) / 1000;
const BATCH_JOBS = 1000;

function work() {
  const starts = [];
  const file = fs.openSync(path.join(process.env.BENCH_STARTS, `${process.pid}.bin`), "a");
  setInterval(() => starts.length && fs.appendFileSync(file, Float64Array.from(starts.splice(0))), 200);
  const handle = async (job) => {
    // Reading results costs a round trip, which a job with no children is spared.
    const inputs = job.name === "parent" ? Object.values(await job.getChildrenValues()) : [];
    const received = inputs.reduce((sum, value) => sum + value, 0);
    starts.push(job.data.n, received, now());
    return received + job.data.n + 1;
  };
  new Worker("bench", handle, { connection, ...JSON.parse(process.env.BENCH_TUNING) }).on("error", console.error);
}

function member(n, children) {
  const name = children ? "parent" : "leaf";
  return { name, queueName: "bench", data: { n, pad }, opts: { removeOnComplete: true }, children };
}

function fan(first, size) {
  const parts = Array.from({ length: size - 1 }, (_, index) => member(first + index));
  return member(first + size - 1, parts);
}

function chain(first, size) {
  let flow = member(first);
  for (let index = 1; index < size; index++) flow = member(first + index, [flow]);
  return flow;
}

async function submit() {
  const producer = new FlowProducer({ connection });
  await producer.waitUntilReady();
  console.log("ready");
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const { shape, first, count, size } = JSON.parse(line);
    const build = shape === "fan" ? fan : chain;
    const batch = Math.ceil(BATCH_JOBS / size);
    for (let low = 0; low < count; low += batch) {
      const length = Math.min(batch, count - low);
      await producer.addBulk(Array.from({ length }, (_, index) => build(first + (low + index) * size, size)));
    }
    console.log("stored");
  }
  process.exit();
}

process.argv[2] === "worker" ? work() : submit();
