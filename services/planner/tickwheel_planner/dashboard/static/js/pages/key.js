import { jobsHref } from "../address.js";
import { get, orError, v1 } from "../api.js";
import { between, counted, number } from "../format.js";
import { holder, keyJobLink } from "../ui/key-jobs.js";
import { pager, table } from "../ui/table.js";
import { card, code, empty, heading, linkButton, muted, padded, twoLines } from "../ui/widgets.js";

const PARENT = { name: "Keys", href: "#/keys" };
const WAITERS_A_PAGE = 25;

async function load({ parts: [, name], query }) {
  const offset = Math.max(0, Number.parseInt(query.offset, 10) || 0);
  const key = await orError(get(v1`keys/${name}`, { limit: WAITERS_A_PAGE, offset }));
  if (key instanceof Error && key.status !== 404) throw key;
  return { name, offset, key: key instanceof Error ? null : key };
}

function line({ waiters, waiter_count: total }, offset) {
  const rows = waiters.map((job, place) => ({ ...job, place: offset + place + 1 }));
  return card("Waiting", [
    rows.length
      ? table(rows, (job) => job.job_id, [
        ["Job", (job) => twoLines(keyJobLink(job), code(job.job_id)), "name"],
        ["Place in line", (job) => number(job.place), "number"],
        ["Has waited", (job) => between(job.since), "number"],
      ])
      : !total && padded(muted("Nobody.")),
    pager({ rows, offset, limit: WAITERS_A_PAGE, hasMore: total > offset + WAITERS_A_PAGE, total, lastOffset: Infinity }),
  ], total > 0 && counted(total, "job"));
}

const render = ({ name, offset, key }) => [
  heading(name, { parent: PARENT, actions: linkButton("All its jobs", jobsHref({ key: name })) }),
  key
    ? [card("Held by", padded(key.holders.length ? key.holders.map(holder) : muted("Nobody."))), line(key, offset)]
    : empty("keys", "This key is free", "No job holds it or waits for it."),
];

export default { title: "Key", load, render };
