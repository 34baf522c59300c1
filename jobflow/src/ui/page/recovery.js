// Each flow's checkpoints and restarts.

import { h } from "./dom.js";
import { failureEvidence } from "./evidence.js";
import { ago, bytes, count, duration, moment } from "./format.js";
import { status } from "./store.js";
import { badge, bar, facts, table } from "./widgets.js";

export function recovery() {
  return status().report.flows.map((flow) => h("section.flow", { key: flow.name },
    h("h2", null, flow.name),
    h("div.recovery", null, restarts(flow), checkpoints(flow))));
}

/** @param {import("./types.js").Flow} flow */
function restarts(flow) {
  const [first, ...later] = flow.restarts;
  const restart = ({ number, time, delay_seconds, cause }) => h("details.finding", { key: number, open: number === first.number },
    h("summary", null,
      h("span.title", null,
        number === first.number && [badge("bad", "first cause"), " "],
        h("strong", null, `Restart ${count(number)}`),
        h("span.muted", null, ` ${ago(time, status().now)}`)),
      " ",
      h("span.gist", null, cause.error)),
    h("div.evidence", null,
      failureEvidence(cause),
      facts([["Operator", cause.operator], ["Restarted", `${duration(delay_seconds)} after ${moment(time)}`], ["Brought down by", cause.consequence_of]])));
  const left = (later[0]?.number ?? 2) - 2;
  return h("section.card.restarts", null,
    h("h3", null, "Restarts"),
    first ? [first, ...later.toReversed()].map(restart) : h("p.empty", null, "It has not been restarted."),
    left > 0 && h("p.empty", null, `Restarts 2 to ${count(left + 1)} are only in the log.`));
}

/** @param {import("./types.js").Flow} flow */
function checkpoints({ checkpoints, resumed, notes, can_resume }) {
  const largest = Math.max(...checkpoints.recent.map(({ bytes }) => bytes));
  const row = (one) => [count(one.number), moment(one.time), [bytes(one.bytes), bar(["busy", one.bytes / largest])], duration(one.seconds)];
  const basis = resumed && `${resumed.is_savepoint ? "a savepoint" : `checkpoint ${resumed.checkpoint}`} of ${moment(resumed.time)}`;
  return h("section.card.checkpoints", null,
    h("h3", null, "Checkpoints"),
    facts([
      ["Taken", count(checkpoints.count)],
      ["Longest pause", checkpoints.count > 0 && duration(checkpoints.longest_pause_seconds)],
      ["Started from", basis || "the beginning"],
    ]),
    !can_resume && h("p.remark", null, "It cannot be resumed, as its input cannot be read again."),
    notes.map((note) => h("p.remark", null, note)),
    checkpoints.recent.length > 0 && table("Latest checkpoints", ["No.", "Time", "Size", "Took"], checkpoints.recent.toReversed().map(row)));
}
