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
  /** How many groups the job has left out, being the smallest of very many. */
  unlisted: 0,
  /** @type {string[]} What is wrong with each file of letters that cannot be read to its end. */
  damage: [],
  /** False while the job is still reading its letters. */
  isComplete: true,
  /** @type {{group: string, search?: string, all: boolean} | null} What the page is of. The address may be ahead of it. */
  choice: null,
  /** @type {{letters: import("./types.js").Letter[], total: number, offset: number} | null} */
  page: null,
  problem: "",
};

/** What the groups and the page in the bag are the answers to. */
const asked = { groups: "", page: "" };
let isFetching = false;
let isDue = false;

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
  const all = route().all && "true";
  const isOther = isNew("groups", flow, operator, search, all);
  // Nothing is kept until all has come, so that a button acts on the letters that are shown with it.
  const found = { ...bag };
  // A search reads every letter, so it is not repeated just because time has passed.
  if (isOther || !search || !bag.isComplete) {
    const answer = await get("letters/groups", { flow, search, all });
    const groups = answer.groups.filter((group) => !operator || group.operator === operator);
    // The largest come first, but then keep their places while their counts change.
    const places = new Map(isOther ? [] : bag.groups?.map(({ id }, place) => [id, place]));
    const placeOf = ({ id }) => places.get(id) ?? places.size;
    found.groups = groups.sort((one, other) => placeOf(one) - placeOf(other) || other.count - one.count);
    found.total = operator ? groups.reduce((sum, { count }) => sum + count, 0) : answer.total;
    found.unlisted = answer.group_count - answer.groups.length;
    found.damage = answer.damage;
    found.isComplete = answer.is_complete;
  }
  const id = (group ? found.groups.find(({ id }) => id === group) : found.groups[0])?.id;
  const offset = Math.max(0, Number.parseInt(route().offset, 10) || 0);
  if (isNew("page", id, search, all, offset) || !bag.isComplete) {
    const query = { group: id, search, all, offset: String(offset), limit: String(PAGE_SIZE) };
    found.page = id ? { ...(await get("letters", query)), offset } : null;
    found.choice = id ? { group: id, search, all: Boolean(all) } : null;
  }
  Object.assign(bag, found);
}

/** Why a letter stays, by the name that the job gives the reason. */
const STAYS = {
  closed: (name) => `${name} has closed for their event time, so run the job anew to include them`,
  written: (name) => `${name} has written its final results, so run the job anew to include them`,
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
 * @param {{flow: string, ids?: string[], group?: string, search?: string, all?: boolean}} choice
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
