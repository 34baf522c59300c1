// Fetches the dead letters that the address asks for, and redrives and discards them.

import { get, post } from "./api.js";
import { counted } from "./format.js";
import { route } from "./route.js";
import { update } from "./store.js";

export const PAGE_SIZE = 20;

/** The groups follow the job. The letters stay as they were fetched, or they would move while being read. */
export const bag = {
  /** @type {import("./types.js").Group[] | null} */
  groups: null,
  total: 0,
  /** False while the job is still reading its letters. */
  isComplete: true,
  /** @type {string | null} */
  groupId: null,
  /** @type {{letters: import("./types.js").Letter[], total: number} | null} */
  page: null,
  problem: "",
};

/** What the groups and the page in the bag are the answers to. */
const asked = { groups: "", page: "" };
let isFetching = false;
let isDue = false;

export const pageNumber = () => Math.max(1, Number.parseInt(route().page, 10) || 1);

/** One fetch at a time, and one more afterwards if the address or the letters changed meanwhile. */
export async function refreshLetters() {
  isDue = true;
  if (isFetching) return;
  isFetching = true;
  while (isDue) {
    isDue = false;
    bag.problem = await fill().then(() => "", (error) => {
      Object.assign(asked, { groups: "", page: "" });
      return error.message;
    });
    update();
  }
  isFetching = false;
}

/** Fetches all again. */
export function reloadLetters() {
  Object.assign(asked, { groups: "", page: "" });
  return refreshLetters();
}

/** Notes a question, and says whether it differs from the last. */
function isNew(part, ...question) {
  const before = asked[part];
  asked[part] = JSON.stringify(question);
  return asked[part] !== before;
}

async function fill() {
  const { flow, operator, search, group } = route();
  const isOther = isNew("groups", flow, operator, search);
  const wasComplete = bag.isComplete;
  // A search reads every letter, so it is not repeated just because time has passed.
  if (isOther || !search || !wasComplete) {
    const answer = await get("letters/groups", { flow, search });
    const groups = answer.groups.filter((group) => !operator || group.operator === operator);
    // The largest come first, but then keep their places while their counts change.
    const places = new Map(isOther ? [] : bag.groups?.map(({ id }, place) => [id, place]));
    const placeOf = ({ id }) => places.get(id) ?? places.size;
    bag.groups = groups.sort((one, other) => placeOf(one) - placeOf(other) || other.count - one.count);
    bag.total = operator ? groups.reduce((sum, { count }) => sum + count, 0) : answer.total;
    bag.isComplete = answer.is_complete;
  }
  const id = (group ? bag.groups.find(({ id }) => id === group) : bag.groups[0])?.id ?? null;
  if (isNew("page", id, search, pageNumber()) || !wasComplete) {
    const offset = (pageNumber() - 1) * PAGE_SIZE;
    const page = id === null ? null : await get("letters", { group: id, search, offset, limit: PAGE_SIZE });
    Object.assign(bag, { groupId: id, page });
  }
}

/** Why a letter stays, by the name that the job gives the reason. */
const STAYS = {
  closed: (name) => `${name} has closed for their event time`,
  written: (name) => `${name} has written its final results`,
  undecodable: (error) => `they do not decode: ${error}`,
  ended: () => "this part of the flow has ended, so redrive them once the job is over",
  operator_gone: () => "their operator is gone, or has lost its name",
  incomplete: () => "the records were not kept whole",
  not_a_record: () => "they are timers, failed merges, or input that its source cannot take back",
  untimed: () => "their operator now takes event times, and they have none",
  earlier_run: () => "they are from a run that the flow no longer goes on from",
  after_checkpoint: () => "they are newer than the last checkpoint, so their records may be read again",
  unresumable: () => "their run was interrupted, and read an input that is gone",
};

/**
 * @param {"redrive" | "discard"} verb
 * @param {{flow: string, ids?: string[], group?: string, search?: string}} choice
 * @returns {Promise<import("./actions.js").Notice>}
 */
export async function resolve(verb, choice) {
  const report = await post(`letters/${verb}`, choice).finally(reloadLetters);
  const stay = ({ operator, reason, count }) => {
    const [name, detail] = typeof reason === "string" ? [reason] : Object.entries(reason)[0];
    return `${counted(count, "letter")} of ${operator} stayed: ${STAYS[name]?.(detail) ?? name}.`;
  };
  const isRedrive = verb === "redrive";
  const lines = [
    report.failure && `It was cut short: ${report.failure}`,
    ...report.stayed.map(stay),
    isRedrive && report.new_letters > 0 && `The flow made ${counted(report.new_letters, "new letter")} meanwhile. A record that failed again is among them.`,
  ].filter(Boolean);
  const title = `${counted(report.resolved, "letter")} ${isRedrive ? "redriven" : "discarded"}`;
  return { tone: report.failure ? "bad" : lines.length ? "warn" : "good", title, lines };
}
