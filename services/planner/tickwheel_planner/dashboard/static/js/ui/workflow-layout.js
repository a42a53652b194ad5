// Folding a workflow's jobs into few enough nodes to read, and placing those from left to right.

export const NODE = { width: 184, height: 56 };
const GAP = { x: 48, y: 14 };
const LINE_HEIGHT = 17;
const LANE_HEIGHT = 2;
const MOST_OF_A_TYPE = 5;
const MOST_IN_A_COLUMN = 10;
const MOST_COLUMNS = 100;

/** Each job's column, by name: one after the last of its dependencies. A chain may be too long to recurse through. */
function columnsOf(jobs) {
  const dependants = new Map(jobs.map((job) => [job.name, []]));
  for (const job of jobs) for (const name of job.depends_on) dependants.get(name).push(job.name);
  const unplaced = new Map(jobs.map((job) => [job.name, job.depends_on.length]));
  const columns = new Map(jobs.filter((job) => !job.depends_on.length).map((job) => [job.name, 0]));
  // A map's iterator also visits what is added to it on the way.
  for (const [name, column] of columns) {
    for (const next of dependants.get(name)) {
      unplaced.set(next, unplaced.get(next) - 1);
      if (!unplaced.get(next)) columns.set(next, column + 1);
    }
  }
  return columns;
}

function foldColumn(jobs, column) {
  const single = (job) => ({ id: job.id, column, jobs: [job] });
  const group = (members) => ({ id: `group-${members[0].id}`, column, jobs: members });
  if (column === MOST_COLUMNS && jobs.length > 1) return [group(jobs)];
  const nodes = [...Map.groupBy(jobs, (job) => job.type).values()].flatMap((alike) => (alike.length > MOST_OF_A_TYPE ? group(alike) : alike.map(single)));
  return nodes.length > MOST_IN_A_COLUMN ? [group(jobs)] : nodes;
}

/** Nodes `{id, column, jobs, needs}`, where `needs` is a set of nodes. One with several jobs is a folded group. */
export function fold(jobs) {
  const columns = columnsOf(jobs);
  const byColumn = Map.groupBy(jobs, (job) => Math.min(columns.get(job.name), MOST_COLUMNS));
  const nodes = [...byColumn].flatMap(([column, members]) => foldColumn(members, column));
  const nodeOf = new Map(nodes.flatMap((node) => node.jobs.map((job) => [job.name, node])));
  for (const node of nodes) {
    node.needs = new Set(node.jobs.flatMap((job) => job.depends_on.map((name) => nodeOf.get(name))));
    node.needs.delete(node);
  }
  return nodes;
}

/** A group has a line for each status among its jobs. */
const heightOfNode = ({ jobs }) => NODE.height + (jobs.length > 1 ? LINE_HEIGHT * new Set(jobs.map((job) => job.status)).size : 0);

/** Returns the drawing's size, and a slot `{x, y, height, node, from}` for each node and lane. `y` is its middle. */
export function layOut(nodes) {
  const columns = [];
  // An edge that passes a column gets a lane through it, or it would seem to end at the node that hides it.
  const trails = new Map();
  function slotOf(source, column) {
    const trail = trails.get(source);
    for (let next = source.column + trail.length; next <= column; next += 1) {
      trail.push({ height: LANE_HEIGHT, from: [trail.at(-1)] });
      columns[next].push(trail.at(-1));
    }
    return trail[column - source.column];
  }
  for (const node of nodes.toSorted((one, other) => one.column - other.column)) {
    const slot = { node, height: heightOfNode(node), from: [...node.needs].map((source) => slotOf(source, node.column - 1)) };
    (columns[node.column] ??= []).push(slot);
    trails.set(node, [slot]);
  }

  const heightOf = (slots) => slots.reduce((sum, slot) => sum + slot.height + GAP.y, -GAP.y);
  const height = Math.max(...columns.map(heightOf));
  // Edges cross less when each slot is level with what leads to it.
  const pull = (slot) => slot.from.reduce((sum, earlier) => sum + earlier.y, 0) / (slot.from.length || 1);
  columns.forEach((slots, column) => {
    let top = (height - heightOf(slots)) / 2;
    for (const slot of slots.sort((one, other) => pull(one) - pull(other))) {
      Object.assign(slot, { x: column * (NODE.width + GAP.x), y: top + slot.height / 2 });
      top += slot.height + GAP.y;
    }
  });
  return { slots: columns.flat(), width: columns.length * (NODE.width + GAP.x) - GAP.x, height };
}
