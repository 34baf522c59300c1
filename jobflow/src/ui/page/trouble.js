// What is wrong with the job, the first cause first.

import { h } from "./dom.js";
import { failureEvidence, letterEvidence, source } from "./evidence.js";
import { ago, count, counted, duration, words } from "./format.js";
import { lettersOf } from "./operator.js";
import { link } from "./route.js";
import { status } from "./store.js";
import { badge } from "./widgets.js";

/** @typedef {import("./types.js").Flow} Flow */
/**
 * @typedef {object} Finding
 * @property {string} sort One of `SORTS`.
 * @property {Flow} flow
 * @property {string | null} [operator]
 * @property {string} title
 * @property {string} gist
 * @property {import("./dom.js").Content} evidence
 */

/** In the order in which they are likely to explain the rest. */
const SORTS = ["failed", "recovering", "waiting", "breaker", "budget", "stalled", "restarted", "overdue", "letters", "consequence"];
/** The rest are folded away, or they would push the graph off the screen. */
const MAX_LISTED = 3;
/** A flow that has run for this long after a restart is over whatever caused it. */
const CALM_SECONDS = 600;

/** @typedef {{tone: import("./widgets.js").Tone, text: string}} Condition */

/** Of a flow or a job that has ended. @param {string} outcome @returns {Condition} */
export function endingOf(outcome) {
  return { tone: ["failed", "over_budget", "refused"].includes(outcome) ? "bad" : "plain", text: words(outcome) };
}

/** @param {Flow} flow @returns {Condition} */
export function conditionOf(flow) {
  if (flow.outcome !== "running") return endingOf(flow.outcome);
  if (!flow.health.is_healthy) return { tone: "bad", text: "unhealthy" };
  if (flow.phase !== "running") return { tone: "warn", text: flow.phase };
  if (flow.outages.length) return { tone: "warn", text: "waiting" };
  if (flow.operators.some(isBroken)) return { tone: "warn", text: "degraded" };
  return flow.is_paused ? { tone: "warn", text: "paused" } : { tone: "good", text: "healthy" };
}

/** A flow that is down counts at once, before it has been so for long enough to be unhealthy. */
export function isIll(flow) {
  const { tone, text } = conditionOf(flow);
  return tone === "bad" || ["recovering", "waiting", "degraded"].includes(text);
}

const isBroken = ({ breaker }) => breaker === "open" || breaker === "half_open";

/** Sets the names that stand between backticks as code. @param {string} text */
const phrase = (text) => text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", null, part) : part));

/** @param {Flow[]} flows */
export function trouble(flows) {
  const ill = flows.filter(isIll);
  const rank = ({ flow, sort }) => SORTS.indexOf(sort) + (isIll(flow) && sort !== "consequence" ? 0 : SORTS.length);
  const findings = flows.flatMap(findingsOf).sort((one, other) => rank(one) - rank(other));
  if (!ill.length && !findings.length) return null;
  const rest = findings.slice(MAX_LISTED);
  const verdict = (flow) => h("p.verdict", { key: flow.name },
    h("strong", null, "Flow ", h("code", null, flow.name), ` ${flow.outcome === "failed" ? "has" : "is"} ${conditionOf(flow).text}`),
    !flow.failure && flow.health.reason && `: ${flow.health.reason}`);
  return h("section.card.trouble", { class: ill.length > 0 && "bad", "aria-labelledby": "trouble-title" },
    h("h2.unseen", { id: "trouble-title" }, "What is wrong"),
    h("div.verdicts", null, ill.map(verdict)),
    findings.slice(0, MAX_LISTED).map((one, index) => finding(one, index === 0 && isIll(one.flow))),
    rest.length > 0 && h("details.more", null, h("summary", null, `${count(rest.length)} more`), rest.map((one) => finding(one, false))));
}

/** @param {Finding} finding @param {boolean} isFirstCause */
function finding({ sort, flow, operator, title, gist, evidence }, isFirstCause) {
  const where = status().report.flows.length > 1 && h("span.muted", null, ` in ${flow.name}`);
  const found = flow.operators.find(({ name }) => name === operator);
  return h("details.finding", { key: `${sort} ${flow.name} ${operator}`, open: isFirstCause },
    h("summary", null,
      h("span.title", null, badge(isFirstCause ? "bad" : "warn", isFirstCause ? "first cause" : words(sort)), " ", h("strong", null, phrase(title)), where),
      " ",
      h("span.gist", null, gist)),
    h("div.evidence", null,
      evidence,
      h("p.links", null,
        found && h("a", { href: link({ flow: flow.name, operator }) }, "Show in the graph"),
        found?.dead > 0 && h("a", { href: lettersOf(flow, found) }, "Its dead letters"),
        flow.restarts.length > 0 && h("a", { href: link({ view: "recovery" }) }, "All restarts"))));
}

/** The restart with which the latest trouble began. One of last week is not the cause of tonight's. */
function firstOfSpell(restarts) {
  const follows = (before, restart) => restart.number > before.number + 1
    || Date.parse(restart.time) - Date.parse(before.time) < (before.delay_seconds + CALM_SECONDS) * 1000;
  return restarts.findLast((restart, index) => index === 0 || !follows(restarts[index - 1], restart));
}

/** @param {Flow} flow @returns {Finding[]} */
function findingsOf(flow) {
  const findings = [];
  const add = (sort, operator, title, gist, evidence) => findings.push({ sort, flow, operator, title, gist, evidence });
  const fail = (sort, cause, title) => add(cause.consequence_of ? "consequence" : sort, cause.operator, title, cause.error, failureEvidence(cause));
  const culprit = ({ operator }) => (operator === null ? "The flow" : `\`${operator}\``);
  const code = (operator) => flow.operators.filter(({ name }) => name === operator).map(({ site }) => source(site));
  if (flow.failure) {
    const after = flow.failure.consequence_of ? ` after flow \`${flow.failure.consequence_of}\` had` : "";
    fail("failed", flow.failure, `${culprit(flow.failure)} failed${after}`);
  }
  const isDown = flow.phase === "recovering" || flow.stalls.some(({ cause }) => cause === "restarts");
  const restart = flow.restarts.length > 0 && firstOfSpell(flow.restarts);
  if (restart && restart.cause.error !== flow.failure?.error) {
    const total = flow.restarts.at(-1).number - restart.number + 1;
    const since = total > 1 ? `, the first of ${count(total)} restarts` : ", which restarted the flow";
    fail(isDown ? "recovering" : "restarted", restart.cause, `${culprit(restart.cause)} failed ${ago(restart.time, status().now)}${since}`);
  }
  for (const { cause, operator, seconds } of flow.stalls) {
    const how = { overdue: "has a call that has not returned", no_progress: "has finished no record" }[cause];
    if (how) add("stalled", operator, `${culprit({ operator })} ${how} for ${duration(Math.ceil(seconds))}`, "", code(operator));
  }
  for (const { operator, reason } of flow.outages) {
    const evidence = [h("p.message", null, reason), code(operator)];
    add("waiting", operator, `${culprit({ operator })} is waiting for a server`, reason, evidence);
  }
  for (const { operator, site, subtask, limit_seconds } of flow.overdue) {
    const title = `A call in \`${operator}\` took over ${duration(limit_seconds)}`;
    add("overdue", operator, title, `on subtask ${subtask}`, source(site));
  }
  for (const { name, breaker, dead, over_budget, example, site, in: taken } of flow.operators) {
    const evidence = example ? letterEvidence(example) : source(site);
    if (isBroken({ breaker })) {
      add("breaker", name, `The breaker of \`${name}\` has opened`, example?.error ?? "", evidence);
    } else if (dead > 0) {
      const title = `\`${name}\` failed on ${count(dead)} of ${counted(taken, "record")}`;
      add(over_budget ? "budget" : "letters", name, title, example?.error ?? "", evidence);
    }
  }
  return findings;
}
