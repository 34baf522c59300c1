// Numbers and times as people read them.

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** Stands for a value that is not known. */
export const NONE = "–";

/** @param {number} value */
export const count = (value) => whole.format(value);

/** @param {number} value */
export const compact = (value) => short.format(value < 100 ? Math.round(value * 10) / 10 : value);

/** @param {number | null} perSecond */
export const rate = (perSecond) => (perSecond == null ? NONE : `${compact(perSecond)}/s`);

/** @param {number | null} share From 0 to 1. */
export const percent = (share) => (share == null ? NONE : `${Math.round(share * 100)}%`);

/** @param {number} value @param {string} noun */
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {string} name Such as `half_open`. */
export const words = (name) => name.replaceAll("_", " ");

/** @param {number} size */
export function bytes(size) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(size, 1)) / 3));
  return `${compact(size / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** @param {number | null} seconds */
export function duration(seconds) {
  if (seconds == null) return NONE;
  if (seconds === 0) return "0 s";
  if (seconds < 0.001) return `${compact(seconds * 1e6)} µs`;
  if (seconds < 1) return `${compact(seconds * 1e3)} ms`;
  if (seconds < 60) return `${compact(seconds)} s`;
  const [minutes, hours, days] = [60, 3600, 86400].map((unit) => Math.floor(seconds / unit));
  const pair = (whole, rest, unit) => (rest ? `${whole} ${rest} ${unit}` : whole);
  if (days) return pair(`${count(days)} d`, hours % 24, "h");
  return hours ? pair(`${hours} h`, minutes % 60, "min") : pair(`${minutes} min`, Math.floor(seconds % 60), "s");
}

/** @param {string | number} time @param {number} now By the job's clock, in milliseconds. */
export function ago(time, now) {
  const seconds = Math.floor((now - new Date(time).getTime()) / 1000);
  return seconds < 1 ? "just now" : `${duration(seconds)} ago`;
}

/** In UTC, as the job's logs have it. @param {string | number} time */
export function moment(time) {
  const date = new Date(typeof time === "string" ? time : Number(time));
  return Number.isNaN(date.getTime()) ? String(time) : date.toISOString().replace("T", " ").replace(/\.\d+Z/, " UTC");
}

/** @param {{file: string, line: number, column: number}} location */
export const place = ({ file, line, column }) => `${file}:${line}:${column}`;
