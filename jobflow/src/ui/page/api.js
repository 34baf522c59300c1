// Requests to the job.

const TOKEN = "jobflow-token";

/** A job that has not answered a question by now is taken to be out of reach. */
const PATIENCE_MS = 10_000;

/** The job's answer that it would not, or could not, do what was asked. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;

/** Keeps it for this tab only. @param {string} token */
export const setToken = (token) => sessionStorage.setItem(TOKEN, token);

/** @param {string} path @param {Record<string, string | undefined>} [query] */
export function get(path, query = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  return request(given.size ? `${path}?${given}` : path, { signal: AbortSignal.timeout(PATIENCE_MS) });
}

/** Has no time limit, as a savepoint or a redrive takes as long as it takes. @param {string} path */
export const post = (path, body = {}) => request(path, { method: "POST", body: JSON.stringify(body) });

/** @param {string} path @param {RequestInit} options */
async function request(path, options) {
  const headers = { "X-Jobflow": "1", "Content-Type": "application/json" };
  if (hasToken()) headers.Authorization = `Bearer ${sessionStorage.getItem(TOKEN)}`;
  const response = await fetch(`api/${path}`, { ...options, headers, cache: "no-store" });
  const isJson = response.headers.get("Content-Type")?.includes("json");
  const answer = isJson ? JSON.parse(await response.text(), keepDigits) : null;
  if (response.ok && answer) return answer;
  throw new Refusal(response.status, answer?.error ?? `the answer was ${response.status} ${response.statusText}`);
}

/** A record's 64-bit id must be shown as it is, not rounded to the nearest float. */
function keepDigits(_key, value, context) {
  if (!Number.isInteger(value) || Number.isSafeInteger(value) || !context) return value;
  return Object.assign(new Number(value), { toJSON: () => JSON.rawJSON(context.source) });
}
