import { keyHref } from "../address.js";
import { getPage, v1 } from "../api.js";
import { h } from "../dom.js";
import { between, counted, number } from "../format.js";
import { filterAsYouType, filters, sortChoice } from "../ui/fields.js";
import { holder, keyJobLink } from "../ui/key-jobs.js";
import { pager, table } from "../ui/table.js";
import { card, code, count, empty, heading, link, linkButton, muted, toolbar } from "../ui/widgets.js";

const WAITERS_SHOWN = 3;
const SORTS = [["", "By name"], ["most_waiting", "Most waiting"], ["longest_held", "Longest held"]];

const load = ({ query: { q, sort, offset } }) => getPage(v1`keys`, { q, sort, offset });

function waiters({ key, waiters: first, waiter_count: total }) {
  if (!total) return muted("Nobody");
  const shown = first.slice(0, WAITERS_SHOWN);
  return h("div", null,
    shown.map((job) => h("div", { key: job.job_id }, keyJobLink(job), muted(` for ${between(job.since)}`))),
    total > shown.length && link(`and ${number(total - shown.length)} more`, keyHref(key)));
}

const list = (keys) =>
  table(keys, (key) => key.key, [
    ["Key", (key) => link(code(key.key), keyHref(key.key)), "name"],
    ["Held by", (key) => h("div", null, key.holders.map(holder)), "prose"],
    ["Waiting", (key) => count(key.waiter_count, "warn"), "number"],
    ["Next in line", waiters, "prose"],
  ]);

const nothing = (query) =>
  query.q || query.offset
    ? empty("search", "No held key matches", "A key is listed only while a job holds it.", linkButton("Show all", "#/keys"))
    : empty("keys", "No key is held", "While a job with a key runs, it appears here with the jobs that wait behind it.");

const render = (page, { query }) => [
  heading("Keys", { lead: "Jobs that share a key take turns. These keys are held now." }),
  toolbar(filters(filterAsYouType("Filter by key", query.q), sortChoice(query.sort, SORTS)), page.total > 0 && muted(counted(page.total, "key"))),
  page.rows.length ? card(null, list(page.rows)) : nothing(query),
  pager(page),
];

export default { title: "Keys", load, render };
