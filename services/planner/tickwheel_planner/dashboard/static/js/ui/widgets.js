// The small parts that pages are made of.

import { hrefWith } from "../address.js";
import { h } from "../dom.js";
import { dateTime, dayMinute, exactTime, number, relative } from "../format.js";
import { icon } from "./icons.js";

export const brand = () => h("span", { class: "brand" }, h("img", { src: "dashboard/static/logo.svg", alt: "" }), "Tickwheel");

export const heading = (title, { lead, parent, badge, actions } = {}) =>
  h("header", { class: "heading", key: "heading" },
    h("div", null,
      parent && h("a", { class: "parent", href: parent.href }, parent.name),
      h("div", { class: "title" }, h("h1", { tabindex: -1 }, title), badge),
      lead && h("p", { class: "lead" }, lead)),
    h("div", { class: "actions" }, actions));

export const card = (title, body, aside) =>
  h("section", { class: "card", key: title, "aria-label": title },
    title && h("header", null, h("h2", null, title), aside && h("div", { class: "aside" }, aside)),
    body);

export const padded = (...children) => h("div", { class: "padded" }, children);
export const stack = (...children) => h("div", { class: "stack" }, children);
export const columns = (wide, narrow) => h("div", { class: "columns", key: "columns" }, stack(wide), stack(narrow));

export const empty = (iconName, title, text, ...more) =>
  h("div", { class: "empty", key: "empty" }, icon(iconName), h("h2", null, title), h("p", null, text), more);

/** `tone`, here and elsewhere, is one of good, warn, bad, info, accent and quiet. */
export const notice = (tone, ...text) => h("p", { class: `notice ${tone}`, key: "notice" }, icon(tone), h("span", null, text));
export const pill = (tone, text) => h("span", { class: `pill ${tone}` }, text);

export const muted = (...text) => h("span", { class: "muted" }, text);
export const code = (text) => h("code", null, text);
export const link = (text, href) => h("a", { href }, text);
export const linkButton = (text, href, kind = "") => h("a", { class: `button ${kind}`, href }, text);
export const twoLines = (first, second) => h("div", { class: "two-lines" }, h("div", null, first), second && h("small", null, second));
export const command = (text) => h("pre", { class: "command" }, text);
export const preformatted = (text) => h("pre", { tabindex: 0 }, text);
export const json = (value) => (value === null ? muted("None") : preformatted(JSON.stringify(value, null, 2)));

export const time = (at, format = dateTime) => (at ? h("time", { datetime: at, title: exactTime(at) }, format(at)) : muted("–"));
export const moment = (at) => (at ? twoLines(time(at, relative), dateTime(at)) : muted("–"));
/** For a time that is known only to the minute. */
export const minute = (at) => h("time", { datetime: at }, dayMinute(at));

/** A count that fades when it is zero, and takes the tone when it is not. */
export const count = (value, tone = "") => h("span", { class: value ? `count ${tone}` : "muted" }, number(value));

/** Names and values. Those with no value are left out. */
export const facts = (values) =>
  h("dl", { class: "facts" },
    Object.entries(values)
      .filter(([, value]) => value || value === 0)
      .map(([name, value]) => h("div", { key: name }, h("dt", null, name), h("dd", null, value))));

export const tiles = (items) =>
  h("div", { class: "tiles", key: "tiles" },
    items.map(({ label, value, note, tone = "", href }) =>
      h(href ? "a" : "div", { class: `tile ${tone}`, href }, h("span", null, label), h("strong", null, value), h("small", null, note))));

/** Links that set one filter. Each choice is `[value, label, count?]`, and "" is no filter. */
export const tabs = (name, chosen, choices, label) =>
  h("nav", { class: "tabs", "aria-label": label },
    choices.map(([value, text, total]) =>
      h("a", { href: hrefWith({ [name]: value }), "aria-current": value === (chosen ?? "") && "true" },
        text, total !== undefined && h("small", null, number(total)))));

export const toolbar = (...children) => h("div", { class: "toolbar", key: "toolbar" }, children);
