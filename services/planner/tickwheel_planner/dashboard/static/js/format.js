// Numbers, durations and times as text. Times are in the viewer's zone.

export const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;

const timeFormat = (options) => {
  const format = new Intl.DateTimeFormat(undefined, { hourCycle: "h23", ...options });
  return (at) => format.format(new Date(at));
};
const MINUTES = { hour: "2-digit", minute: "2-digit" };
const SECONDS = { ...MINUTES, second: "2-digit" };
const DAY = { month: "short", day: "numeric" };

export const hourMinute = timeFormat(MINUTES);
export const clock = timeFormat(SECONDS);
export const weekday = timeFormat({ weekday: "short", day: "numeric" });
export const weekdayTime = timeFormat({ weekday: "short", year: "numeric", ...DAY, ...SECONDS });
export const dayMinute = timeFormat({ ...DAY, ...MINUTES });
export const exactTime = timeFormat({ year: "numeric", ...DAY, ...SECONDS, fractionalSecondDigits: 3, timeZoneName: "short" });
const thisYearTime = timeFormat({ ...DAY, ...SECONDS });
const otherYearTime = timeFormat({ year: "numeric", ...DAY, ...SECONDS });
export const dateTime = (at) => (new Date(at).getFullYear() === new Date().getFullYear() ? thisYearTime : otherYearTime)(at);

const plain = new Intl.NumberFormat(undefined, { maximumFractionDigits: 1 });
const short = new Intl.NumberFormat(undefined, { notation: "compact", maximumSignificantDigits: 3 });
export const number = (value) => plain.format(value);
export const compact = (value) => short.format(value);
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
/** The share is rounded down, so that one miss in a million is not 100%. */
export const percent = (share) => `${number(Math.floor(share * 1000 + 1e-9) / 10)}%`;

const UNITS = [["d", 86_400], ["h", 3600], ["min", 60], ["s", 1]];

export function duration(ms) {
  if (ms < 1000) return `${number(ms < 10 ? ms : Math.round(ms))} ms`;
  if (ms < 60_000) return `${number(ms / 1000)} s`;
  const seconds = Math.floor(ms / 1000);
  const first = UNITS.findIndex(([, size]) => seconds >= size);
  const [[unit, size], [smallUnit, smallSize]] = UNITS.slice(first);
  const rest = Math.floor((seconds % size) / smallSize);
  return `${Math.floor(seconds / size)} ${unit}${rest ? ` ${rest} ${smallUnit}` : ""}`;
}

export const between = (from, to) => duration(Math.max(0, new Date(to ?? Date.now()) - new Date(from)));

/** How long the latest attempt took, or has taken. Any other ending may have come long after that attempt's. */
export const took = ({ status, started_at: start, completed_at: end }) =>
  start && ["processing", "completed", "deadletter"].includes(status) ? between(start, end) : null;

export function relative(at) {
  const seconds = Math.round((new Date(at) - Date.now()) / 1000);
  if (seconds === 0) return "now";
  const size = Math.abs(seconds);
  const text = duration((size < 60 ? size : size - (size % 60)) * 1000);
  return seconds > 0 ? `in ${text}` : `${text} ago`;
}

/** The API's messages are lower-case clauses. */
export const sentence = (text) => (/^[\w.]+:/.test(text) ? text : text.charAt(0).toUpperCase() + text.slice(1)).replace(/(?<![.?])$/, ".");

/** A time as the value of a datetime-local field. */
export function asLocalField(at) {
  const date = new Date(at);
  return new Date(date - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
}
