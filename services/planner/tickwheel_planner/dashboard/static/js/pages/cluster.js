import { jobHref } from "../address.js";
import { get, getRows, v1, viewer } from "../api.js";
import { attentionPanel, currentAttention } from "../attention.js";
import { h } from "../dom.js";
import { counted, duration, number, relative } from "../format.js";
import { nameOf } from "../ui/status.js";
import { table } from "../ui/table.js";
import { card, code, count, heading, link, muted, notice, padded, pill, tiles, time, twoLines } from "../ui/widgets.js";

const OWNING_ROLES = ["planner", "dispatcher"];
const OWNER_TONES = ["accent", "good", "info", "warn", "quiet"];
const LARGE_SKEW_MS = 1000;

const load = () => Promise.all([viewer.role === "admin" ? get(v1`cluster`) : null, getRows(v1`workers`), currentAttention()]);

/** 0, 1, 2, 5 as "0–2, 5". */
function ranges(numbers) {
  const runs = [];
  for (const each of numbers.toSorted((a, b) => a - b)) {
    if (runs.at(-1)?.[1] === each - 1) runs.at(-1)[1] = each;
    else runs.push([each, each]);
  }
  return runs.map(([first, last]) => (first === last ? first : `${first}–${last}`)).join(", ");
}

function summary({ services, shards, topics }, lost) {
  const running = (role, label, note) => {
    const total = services.filter((service) => service.role === role).length;
    const gone = lost.filter((service) => service.role === role).length;
    if (!total) return { label, value: "0", note: "None is running", tone: "bad" };
    return { label, value: number(total), note: gone ? `${number(gone)} lost lately` : note, tone: gone ? "warn" : "" };
  };
  const owned = shards.filter((shard) => shard.planner && shard.dispatcher).length;
  const lags = topics.map((topic) => topic.lag).filter((lag) => lag !== null);
  return tiles([
    running("planner", "Planners", "Serve the API and plan"),
    running("dispatcher", "Dispatchers", "Send due jobs to Kafka"),
    running("executor", "Executors", "Run the handlers"),
    { label: "Shards owned", value: `${owned} of ${shards.length}`, note: "By both roles", tone: owned < shards.length ? "bad" : "" },
    {
      label: "Consumer lag",
      value: lags.length ? number(lags.reduce((sum, lag) => sum + lag)) : "–",
      note: lags.length === topics.length ? "Records in Kafka" : `Unknown for ${counted(topics.length - lags.length, "topic")}`,
    },
  ]);
}

function shardMap({ shards }) {
  function row(role) {
    const living = [...new Set(shards.map((shard) => shard[role]))].filter(Boolean).sort();
    const ownerOf = (shard) => shard[role] ?? (shard.reachable === false ? "Out of reach" : "No owner");
    const owners = [...new Set(shards.map(ownerOf))].sort();
    const tone = (owner) => (living.includes(owner) ? OWNER_TONES[living.indexOf(owner) % OWNER_TONES.length] : "bad");
    const owned = (owner) => ranges(shards.filter((shard) => ownerOf(shard) === owner).map((shard) => shard.shard));
    return [
      h("h3", null, `${role}s`),
      h("div", { class: "shards", "aria-hidden": "true" },
        shards.map((shard) => h("span", { class: tone(ownerOf(shard)), title: ownerOf(shard) }, shard.shard))),
      h("div", { class: "legend" }, owners.map((owner) => h("span", { class: tone(owner) }, `${owner}: ${owned(owner)}`))),
    ];
  }
  const unrelayed = shards.reduce((sum, shard) => sum + shard.unrelayed_events, 0);
  return card("Shard owners", padded(OWNING_ROLES.map(row)), `${counted(unrelayed, "audit event")} to relay`);
}

const skew = (ms) => h("span", { class: Math.abs(ms) > LARGE_SKEW_MS && "count warn" }, ms < 0 && "−", duration(Math.abs(ms)));

const serviceList = (services) =>
  card("Services",
    table(services, (service) => `${service.role} ${service.id}`, [
      ["Service", (service) => code(service.id), "name"],
      ["Role", (service) => service.role],
      ["Host", (service) => service.hostname],
      ["Clock skew", (service) => skew(service.clock_skew_ms), "number"],
      ["Last seen", (service) => time(service.last_heartbeat, relative), "number"],
    ]));

function jobsOf({ jobs, job_count: total }) {
  if (!total) return muted("None");
  return h("div", null,
    jobs.map((job) => h("div", { key: job.id }, link(job.type, jobHref(job.id)), muted(` is now ${nameOf(job.status).toLowerCase()}`))),
    total > jobs.length && muted(`${counted(total - jobs.length, "job")} not listed`));
}

const lostList = (services) =>
  services.length > 0 &&
  card("Lost services",
    table(services, (service) => service.id, [
      ["Service", (service) => twoLines(code(service.id), service.hostname), "name"],
      ["Role", (service) => service.role],
      ["Status", () => pill("bad", "Lost")],
      ["Jobs that it was running", jobsOf, "prose"],
      ["Last seen", (service) => time(service.last_heartbeat, relative), "number"],
    ]),
    "in the last 15 minutes");

const readers = (topic) =>
  topic.readers.length
    ? h("div", null, topic.readers.map((reader) => h("div", null, code(reader.executor), muted(` ${ranges(reader.partitions) || "none"}`))))
    : muted("No executor reads it");

const topicList = (topics) =>
  card("Topics",
    topics.length
      ? table(topics, (topic) => topic.topic, [
          ["Queue", (topic) => twoLines(`${topic.tenant} / ${topic.queue_name}`, code(topic.topic)), "name"],
          ["Executors and their partitions", readers, "prose"],
          ["Partitions", (topic) => topic.partitions ?? muted("Unknown"), "number"],
          ["Lag", (topic) => (topic.lag === null ? muted("Unknown") : count(topic.lag, "warn")), "number"],
        ])
      : padded(muted("Each queue gets a topic when it is first used.")));

const workerList = (workers) =>
  card("Executors and workers",
    workers.length
      ? table(workers, (worker) => worker.id, [
          ["Worker", (worker) => twoLines(code(worker.id), worker.hostname), "name"],
          ["Kind", (worker) => (worker.kind === "http" ? "HTTP worker" : "Executor")],
          ["Status", (worker) => pill(worker.status === "healthy" ? "good" : "warn", worker.status)],
          ["Queues", (worker) => worker.queue_names.join(", "), "prose"],
          ["Running", (worker) => `${number(worker.current_jobs)} of ${number(worker.max_concurrency)}`, "number"],
        ])
      : padded(muted("Nothing serves this tenant, so its jobs will wait. Start ", code(`tickwheel executor --app MODULE:ATTR --tenant ${viewer.tenant}`))),
    `serving ${viewer.tenant}`);

const awaitedSwitch = (old) =>
  old.length
    ? notice("warn", "The switch to format 2 waits for these services to be upgraded or stopped: ",
        old.map((name, place) => [place > 0 && ", ", code(name)]), ".")
    : notice("info", "No old service is left, so the data will switch to format 2 within seconds.");

/** The planner gives its last reading of the lag for a while after Kafka has gone. */
const withoutLag = (cluster) => ({ ...cluster, topics: cluster.topics.map((topic) => ({ ...topic, lag: null })) });

function render([read, workers, { problems, lost_services: lost }]) {
  const cluster = read && problems.some((problem) => problem.kind === "kafka_away") ? withoutLag(read) : read;
  const troubles = [attentionPanel, lostList(lost)];
  if (!cluster) {
    return [
      heading("Cluster", { lead: `What serves the tenant ${viewer.tenant}.` }),
      troubles,
      notice("info", "Shard owners, partitions and lag span all tenants. Sign in with the admin key to see them."),
      workerList(workers),
    ];
  }
  return [
    heading("Cluster", { lead: `Namespace ${cluster.namespace}, version ${cluster.version}, format ${cluster.format}.` }),
    troubles,
    cluster.format === 1 && cluster.old_services && awaitedSwitch(cluster.old_services),
    summary(cluster, lost),
    shardMap(cluster),
    topicList(cluster.topics),
    workerList(workers),
    serviceList(cluster.services),
  ];
}

export default { title: "Cluster", always: attentionPanel, load, render };
