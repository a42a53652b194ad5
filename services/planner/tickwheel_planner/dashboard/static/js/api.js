// Talking to the planner. Paths are relative, so that a proxy may serve it under a prefix.

const TIMEOUT_MS = 15_000;
const LARGEST_PAGE = 100;

/** Who is signed in: `{tenant, role, csrf_token, version}`, or null. */
export let viewer = null;
export const canWrite = () => viewer?.role === "write" || viewer?.role === "admin";

/** `why` is "here" for a sign-in or sign-out in this tab, "elsewhere" for another tab's, "ended", or "replaced" by a link. */
export function setViewer(next, why = "here") {
  const before = viewer;
  viewer = next;
  dispatchEvent(new CustomEvent("viewerchange", { detail: { before, why } }));
}

let following = null;

/** All tabs share one cookie, so ask whose it is now. This throws if the planner cannot say. */
export function followSignIn() {
  async function follow() {
    const before = viewer;
    const { data: found } = await request("GET", own`sign-in`, undefined, { "X-CSRF-Token": "" });
    if (viewer !== before) return;
    if (found && found.tenant === viewer?.tenant && found.role === viewer.role) viewer.csrf_token = found.csrf_token;
    else if (found || viewer) setViewer(found, found ? "elsewhere" : "ended");
  }
  return (following ??= follow().finally(() => (following = null)));
}

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  /** Whether trying again may help. */
  get isPassing() {
    return this.status === 0 || this.status >= 500;
  }
}

const escaped = (prefix) => (parts, ...values) => prefix + String.raw(parts, ...values.map(encodeURIComponent));
/** Template tags for paths, which escape what is put into them: v1`jobs/${id}`. */
export const v1 = escaped("api/v1/");
export const own = escaped("dashboard/");

export function withQuery(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== null && value !== undefined && value !== "");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

/** JSON.parse, except that an integer too large for a double keeps its digits. */
export function parseJson(text) {
  const keepDigits = (_, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) && context?.source ? JSON.rawJSON(context.source) : value;
  return JSON.parse(text, /\d{16}/.test(text) ? keepDigits : undefined);
}

async function request(method, path, body, headers, timeoutMs = TIMEOUT_MS) {
  const [who, token] = [viewer, viewer?.csrf_token];
  let response, text;
  try {
    response = await fetch(path, {
      method,
      cache: "no-store",
      signal: AbortSignal.timeout(timeoutMs),
      headers: { "X-CSRF-Token": token ?? "", "Content-Type": "application/json", ...headers },
      body: body === undefined ? undefined : JSON.stringify(body),
    });
    text = await response.text();
  } catch {
    throw new ApiError(0, "The planner cannot be reached");
  }
  // A proxy's error page is not JSON.
  const data = text && response.headers.get("content-type")?.includes("json") ? parseJson(text) : null;
  if (response.ok) return { data, cursor: response.headers.get("x-next-cursor"), total: response.headers.get("x-total-count") };
  if (who && (response.status === 401 || data?.details?.sign_in === "changed")) {
    await followSignIn();
    // The planner did nothing, so it is safe to ask again if the same tenant has only signed in afresh.
    if (viewer === who && viewer.csrf_token !== token) return request(method, path, body, headers, timeoutMs);
    if (viewer !== who) throw new ApiError(401, "that was not done, because the sign-in had ended; try again");
  }
  throw new ApiError(response.status, data?.message ?? `The planner cannot be reached (HTTP ${response.status})`);
}

export const get = async (path, query, timeoutMs) => (await request("GET", withQuery(path, query), undefined, {}, timeoutMs)).data;

/** How many times `send` has been called, which tells an action that was taken from one that was declined. */
export let sentCount = 0;

export async function send(method, path, body, headers) {
  sentCount += 1;
  return (await request(method, path, body, headers)).data;
}

/** Up to `most` rows of a list, following its cursor: a step of a search may find few rows, or none. Some lists have a `total`. */
export async function getRows(path, { offset, ...filters } = {}, { most = Infinity, size = LARGEST_PAGE } = {}) {
  const rows = [];
  const address = location.hash;
  let cursor;
  do {
    const query = { ...filters, limit: Math.min(size, most - rows.length), ...(cursor ? { cursor } : { offset }) };
    const reply = await request("GET", withQuery(path, query), undefined, { "X-Follows-Cursor": "true" });
    rows.push(...reply.data);
    cursor = reply.cursor;
    rows.total = reply.total && Number(reply.total);
    if (cursor && location.hash !== address) throw new ApiError(0, "The page was left before the search ended");
  } while (cursor && rows.length < most);
  return rows;
}

/** One page of a list, at the offset that the address names. */
export async function getPage(path, { offset, ...filters }, limit = 25) {
  offset = Math.max(0, Number.parseInt(offset, 10) || 0);
  const rows = await getRows(path, { ...filters, offset }, { most: limit + 1 });
  return { rows: rows.slice(0, limit), hasMore: rows.length > limit, offset, limit, total: rows.total };
}

/** Returns the reply or the ApiError, so that one part of a page can fail while the rest is shown. */
export const orError = (promise) => promise.catch((error) => (error instanceof ApiError ? error : Promise.reject(error)));
