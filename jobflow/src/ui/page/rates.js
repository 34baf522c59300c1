// What is happening now, from the difference between two statuses.

import { isRunning, state } from "./store.js";

/** @typedef {import("./types.js").Flow} Flow */
/** @typedef {{busy: number, blocked: number}} Load Shares of the time, from 0 to 1. */
/**
 * @typedef {object} Pace
 * @property {number} rate Records a second.
 * @property {number} failing Dead letters a second.
 * @property {number[]} subtasks Each one's rate.
 * @property {number | null} skew The busiest subtask's records, as a multiple of the mean.
 */
/** @typedef {{operators: Pace[], chains: (Load & {subtasks: Load[]})[]}} Rates Empty where not known. */

/** With fewer records for each subtask, a difference between them is chance. */
const MIN_FOR_SKEW = 20;
/** From here on, a chain is said to be pushed back. */
export const BLOCKED = 0.3;
/** From here on, a chain or an operator is said to be skewed. */
export const SKEWED = 1.5;

/** @param {Flow} flow @returns {Rates} */
export function ratesOf(flow) {
  const earlier = state.statuses.map(({ report }) => report.flows.find(({ name }) => name === flow.name));
  const before = earlier.find((before) => before && leadsTo(before, flow));
  if (!before || !isRunning()) return { operators: [], chains: [] };
  const seconds = flow.seconds - before.seconds;
  const speed = (now, then, field) => Math.max(0, now[field] - (then?.[field] ?? 0)) / seconds;
  const operators = flow.operators.map((now, index) => {
    const then = before.operators[index];
    const subtasks = now.subtasks.map((subtask, index) => speed(subtask, then.subtasks[index], "in"));
    const mean = subtasks.reduce((sum, rate) => sum + rate, 0) / subtasks.length;
    const skew = subtasks.length > 1 && mean * seconds >= MIN_FOR_SKEW ? Math.max(...subtasks) / mean : null;
    return { rate: speed(now, then, "in"), failing: speed(now, then, "dead"), subtasks, skew };
  });
  const chains = flow.chains.map((chain, index) => {
    const subtasks = chain.subtasks.map((now, subtask) => {
      const share = (field) => Math.min(1, speed(now, before.chains[index].subtasks[subtask], field));
      return { busy: share("busy_seconds"), blocked: share("blocked_seconds") };
    });
    // One subtask that cannot keep up holds up the rest, and a mean would hide it.
    const worst = (field) => Math.max(0, ...subtasks.map((load) => load[field]));
    return { busy: worst("busy"), blocked: worst("blocked"), subtasks };
  });
  return { operators, chains };
}

/** Counts start again with each attempt, so only two of the same attempt can be compared. */
function leadsTo(before, flow) {
  return before.seconds < flow.seconds
    && before.chains.length === flow.chains.length
    && before.operators.length === flow.operators.length
    && before.operators.every((then, index) => then.in <= flow.operators[index].in);
}

/** In seconds, or null before the first watermark and after the last. @param {number | null} watermark @param {number} now */
export function lagOf(watermark, now) {
  const isTime = watermark != null && !Number.isNaN(new Date(Number(watermark)).getTime());
  return isTime ? Math.max(0, now - watermark) / 1000 : null;
}
