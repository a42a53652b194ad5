// Tables, which become stacked rows on a phone, and their paging.

import { hrefWith } from "../address.js";
import { h } from "../dom.js";
import { number } from "../format.js";
import { linkButton } from "./widgets.js";

const LAST_OFFSET = 10_000;

/** Each column is `[heading, cell, class?]`, or false to leave it out. `keyOf` tells rows apart between refreshes. */
export function table(rows, keyOf, allColumns) {
  const columns = allColumns.filter(Boolean);
  return h("div", { class: "table", key: "table" },
    h("table", { tabindex: -1 },
      h("thead", null, h("tr", null, columns.map(([name, , kind]) => h("th", { class: kind, scope: "col" }, h("span", null, name))))),
      h("tbody", null,
        rows.map((row) =>
          h("tr", { key: keyOf(row), tabindex: -1 }, columns.map(([name, cell, kind]) => h("td", { class: kind, "data-label": name }, cell(row))))))));
}

/** `total` is shown if it is known. `lastOffset` is the deepest that the list can be read. */
export function pager({ rows, offset, limit, hasMore, total, lastOffset = LAST_OFFSET }) {
  if (!offset && !hasMore) return null;
  const step = (label, to, isPossible) =>
    isPossible ? linkButton(label, hrefWith({ offset: to || null })) : h("a", { class: "button", "aria-disabled": "true" }, label);
  const isAtLimit = hasMore && offset + limit > lastOffset;
  return h("nav", { class: "pager", "aria-label": "Paging", key: "pager" },
    h("span", null,
      rows.length ? `${number(offset + 1)}–${number(offset + rows.length)}` : "Past the end",
      rows.length > 0 && total > 0 && ` of ${number(total)}`,
      isAtLimit && ". Filter to see the rest."),
    step("Previous", Math.max(0, offset - limit), offset > 0),
    step("Next", offset + limit, hasMore && !isAtLimit));
}
