// A workflow as a graph. A job links to its page, and a folded group to the list of its jobs.

import { hrefWith, jobHref } from "../address.js";
import { h, svg } from "../dom.js";
import { number } from "../format.js";
import { countText, shareBar, statusCounts } from "./status-counts.js";
import { nameOf, toneOf } from "./status.js";
import { layOut, NODE } from "./workflow-layout.js";

const ARROW = 6;
const MODES = { any: "after any", ended: "after all end" };

export function groupName({ jobs }) {
  const isAlike = jobs[0].type && jobs.every((job) => job.type === jobs[0].type);
  return `${number(jobs.length)} ${isAlike ? `× ${jobs[0].type}` : "jobs"}`;
}

function jobNode(job) {
  const status = [nameOf(job.status), MODES[job.dependency_mode]].filter(Boolean).join(" · ");
  return h("a", { class: `node ${toneOf(job.status)}`, href: jobHref(job.id), title: [job.name, job.type, job.reason].filter(Boolean).join(" · ") },
    h("strong", null, job.name), h("small", null, status));
}

function groupNode(node, isOpen, onopen) {
  const counts = statusCounts(node.jobs);
  const [name, inWords] = [groupName(node), counts.map(countText).join(", ")];
  return h("a", {
    class: `node group ${toneOf(counts[0][0])}`,
    href: hrefWith({ group: node.id, status: null }),
    title: `${name}: ${inWords}`,
    "aria-current": isOpen && "true",
    onclick: onopen,
  }, h("strong", null, name), shareBar(counts), counts.map((each) => h("small", { key: each[0], class: toneOf(each[0]) }, countText(each))));
}

function edge(from, to) {
  const [start, middle] = [from.x + NODE.width, (from.x + NODE.width + to.x) / 2];
  const end = to.node ? `H${to.x - 1}m${-ARROW} -4l${ARROW} 4l${-ARROW} 4` : `H${to.x + NODE.width}`;
  return `M${start} ${from.y}C${middle} ${from.y} ${middle - ARROW} ${to.y} ${to.x - 2 * ARROW} ${to.y}${end}`;
}

/** `onopen` is called when a group is chosen. */
export function workflowGraph(nodes, openGroup, onopen) {
  const { slots, width, height } = layOut(nodes);
  const box = ({ node, x, y, height }) =>
    svg("foreignObject", { key: node.id, x, y: y - height / 2, width: NODE.width, height },
      node.jobs.length > 1 ? groupNode(node, node === openGroup, onopen) : jobNode(node.jobs[0]));
  return h("div", { class: "graph", key: "graph" },
    svg("svg", { width, height },
      svg("path", { class: "edges", d: slots.flatMap((slot) => slot.from.map((from) => edge(from, slot))).join("") }),
      slots.filter((slot) => slot.node).map(box)));
}
