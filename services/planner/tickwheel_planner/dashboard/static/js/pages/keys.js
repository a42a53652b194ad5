import { jobHref } from "../address.js";
import { getPage, v1 } from "../api.js";
import { h } from "../dom.js";
import { between, number } from "../format.js";
import { statusPill } from "../ui/status.js";
import { pager, table } from "../ui/table.js";
import { card, code, count, empty, heading, link, muted, twoLines } from "../ui/widgets.js";

const WAITERS_SHOWN = 3;

const load = ({ query: { offset } }) => getPage(v1`keys`, { offset });

const holder = ({ job_id: id, type, status, worker, since }) =>
  twoLines([link(type, jobHref(id)), " ", statusPill(status)], [`for ${between(since)}`, worker && ` on ${worker}`]);

function waiters({ waiters: first, waiter_count: total }) {
  if (!total) return muted("Nobody");
  const shown = first.slice(0, WAITERS_SHOWN);
  return h("div", null,
    shown.map(({ job_id: id, type, since }) => h("div", { key: id }, link(type, jobHref(id)), muted(` for ${between(since)}`))),
    total > shown.length && muted(`and ${number(total - shown.length)} more`));
}

const list = (keys) =>
  table(keys, (key) => key.key, [
    ["Key", (key) => code(key.key), "name"],
    ["Held by", (key) => h("div", null, key.holders.map(holder)), "prose"],
    ["Waiting", (key) => count(key.waiter_count, "warn"), "number"],
    ["Next in line", waiters, "prose"],
  ]);

const render = (page) => [
  heading("Keys", { lead: "Jobs that share a key take turns. These keys are held now." }),
  page.rows.length
    ? card(null, list(page.rows))
    : empty("keys", "No key is held", "While a job with a key runs, it appears here with the jobs that wait behind it."),
  pager(page),
];

export default { title: "Keys", load, render };
