// The address after "#": which page is shown, and with which filters.

import { withQuery } from "./api.js";

export function currentAddress() {
  const [path, search] = location.hash.replace(/^#\/?/, "").split("?");
  return { path, parts: path.split("/").map(decoded), query: Object.fromEntries(new URLSearchParams(search)) };
}

function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

export const jobHref = (id) => `#/jobs/${encodeURIComponent(id)}`;
export const scheduleHref = (idOrName) => `#/schedules/${encodeURIComponent(idOrName)}`;
export const workflowHref = (id) => `#/workflows/${encodeURIComponent(id)}`;
export const keyHref = (key) => `#/keys/${encodeURIComponent(key)}`;
export const jobsHref = (query) => withQuery("#/jobs", query);

/** The present page with some filters changed, from its first row unless `offset` is one of them. */
export function hrefWith(changes) {
  const { path, query } = currentAddress();
  return withQuery(`#/${path}`, { ...query, offset: null, ...changes });
}

export const go = (href) => location.assign(href);
