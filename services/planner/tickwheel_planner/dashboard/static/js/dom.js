// Building the DOM, and bringing it up to date in place. Data only ever becomes a text node or an attribute's value.

const SVG = "http://www.w3.org/2000/svg";

/** An element. `on…` properties are handlers; `key` says which element of the last render this one continues. */
export const h = (tag, properties, ...children) => fill(document.createElement(tag), properties, children);
export const svg = (tag, properties, ...children) => fill(document.createElementNS(SVG, tag), properties, children);

const isAbsent = (value) => value === null || value === undefined || value === false;
// Programs colour their output for a terminal, and that reaches logs, errors and reasons.
const COLOUR = /\x1b\[[0-9;:]*[mK]/g;
const uncoloured = (child) => (typeof child === "string" ? child.replace(COLOUR, "") : child);
const present = (children) => [children].flat(Infinity).map(uncoloured).filter((child) => !isAbsent(child) && child !== "");

function fill(element, properties, children) {
  element.handlers = {};
  for (const [name, value] of Object.entries(properties ?? {})) {
    if (isAbsent(value)) continue;
    if (name === "key") element.renderKey = value;
    else if (name === "style") Object.assign(element.style, value); // the policy forbids the attribute
    else if (name.startsWith("on")) element[name] = element.handlers[name] = value;
    else element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

/** Make `parent` hold `children`, reusing its elements so that focus, scrolling and typed text survive. */
export function patch(parent, children) {
  const spare = Map.groupBy(parent.childNodes, identity);
  const nodes = present(children)
    .map((child) => (child instanceof Node ? child : document.createTextNode(child)))
    .map((next) => update(spare.get(identity(next))?.shift(), next));
  for (const node of [...spare.values()].flat()) node.remove();
  nodes.forEach((node, place) => {
    // Moving an element blurs it, so the others move around the focused one.
    if (node.contains(document.activeElement)) while (parent.childNodes[place] !== node) parent.append(parent.childNodes[place]);
    else if (parent.childNodes[place] !== node) parent.insertBefore(node, parent.childNodes[place] ?? null);
  });
}

const identity = (node) => `${node.nodeName} ${node.renderKey ?? ""}`;

export function update(node, next) {
  if (!node) return next;
  if (node.nodeType === Node.TEXT_NODE) {
    if (node.data !== next.data) node.data = next.data;
    return node;
  }
  for (const name of new Set([...node.getAttributeNames(), ...next.getAttributeNames()])) {
    const value = next.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue; // what is unfolded is the viewer's choice
    if (value === null) node.removeAttribute(name);
    else if (name === "style") node.style.cssText = next.style.cssText;
    else node.setAttribute(name, value);
  }
  for (const name of Object.keys({ ...node.handlers, ...next.handlers })) node[name] = next.handlers[name] ?? null;
  node.handlers = next.handlers;
  patch(node, [...next.childNodes]);
  return node;
}
