// The panel that has all about one operator.

import { h } from "./dom.js";
import { error, record, source } from "./evidence.js";
import { bytes, count, duration, moment, percent, rate, words } from "./format.js";
import { ROUTES, marksOf } from "./graph.js";
import { lagOf } from "./rates.js";
import { go, link } from "./route.js";
import { status } from "./store.js";
import { badge, bar, facts, table } from "./widgets.js";

/** @param {import("./types.js").Flow} flow @param {number} index @param {import("./rates.js").Rates} rates */
export function operatorPanel(flow, index, rates) {
  const [operator, pace] = [flow.operators[index], rates.operators[index]];
  const { example } = operator;
  const lag = lagOf(operator.watermark, status().now);
  /** @type {() => HTMLElement | null} */
  const row = () => document.querySelector(".operator[aria-current]");
  const close = () => {
    row()?.focus({ preventScroll: true });
    go({ flow: flow.name });
  };
  const mounted = (panel) => {
    panel.focus({ preventScroll: true });
    requestAnimationFrame(() => row()?.scrollIntoView({ block: "nearest", inline: "nearest" }));
  };
  const onkeydown = (event) => event.key === "Escape" && close();
  const counters = Object.entries(operator.counters).map(([name, value]) => [name, count(value)]);
  return h("aside.panel", { key: `${flow.name} ${operator.name}`, tabindex: -1, "aria-labelledby": "panel-title", mounted, onkeydown },
    h("div.heading", null, h("h2", { id: "panel-title" }, operator.name), h("button.small", { onclick: close }, "Close")),
    h("p.badges", null, badge("plain", operator.kind), marksOf(operator, pace, flow).filter(([tone]) => tone !== "plain").map(([tone, text]) => badge(tone, text))),
    source(operator.site, example?.raised_at),
    facts([
      ["Rate", rate(pace?.rate)],
      ["In", count(operator.in)],
      ["OK", count(operator.ok)],
      ["Dead", count(operator.dead)],
      ...["filtered", "skipped", "pending", "retries", "fallbacks", "missed_ticks"].map((name) => [words(name), operator[name] > 0 && count(operator[name])]),
      ["Breaker", operator.breaker && words(operator.breaker)],
      ["Skew", pace?.skew && `${pace.skew.toFixed(1)}× the mean`],
      ["State", operator.state_bytes > 0 && bytes(operator.state_bytes)],
      ["Keys", operator.state_keys > 0 && count(operator.state_keys)],
      ["Watermark", lag !== null && `${moment(operator.watermark)}, ${duration(lag)} behind`],
      ["Takes from", neighbours(flow, index, "to", "from")],
      ["Feeds", neighbours(flow, index, "from", "to")],
    ]),
    counters.length > 0 && h("section.counters", null, h("h3", null, "Counters"), facts(counters)),
    example && h("section.example", null,
      h("div.heading", null, h("h3", null, "One of its dead letters"), h("a", { href: lettersOf(flow, operator) }, "See them all")),
      error(example),
      record(example)),
    subtasks(flow, index, rates));
}

/** The address of an operator's dead letters. */
export const lettersOf = (flow, operator) => link({ view: "letters", flow: flow.name, operator: operator.name });

function neighbours(flow, index, here, there) {
  const edges = flow.edges.filter((edge) => edge[here] === index && edge[there] !== index && edge.route !== "letters");
  return edges.length > 0 && edges.map((edge, place) => {
    const { name } = flow.operators[edge[there]];
    const how = ROUTES[edge.route];
    return [place > 0 && ", ", h("a", { href: link({ flow: flow.name, operator: name }) }, name), how && ` (${how})`];
  });
}

/** An operator with a part on each side of a shuffle is in two chains, which may differ in size. */
function subtasks(flow, index, rates) {
  const [operator, pace] = [flow.operators[index], rates.operators[index]];
  const chains = [...flow.chains.keys()].filter((chain) => flow.chains[chain].operators.includes(index));
  const most = Math.max(...(pace?.subtasks ?? []));
  const records = operator.subtasks.map((counts, subtask) => [
    subtask,
    [rate(pace?.subtasks[subtask]), bar(["busy", pace?.subtasks[subtask] / most])],
    count(counts.in),
    count(counts.dead),
  ]);
  const isCluster = status().processes > 1;
  const times = (chain) => flow.chains[chain].subtasks.map(({ process }, subtask) => {
    const load = rates.chains[chain]?.subtasks[subtask];
    const share = (name) => [percent(load?.[name]), bar([name, load?.[name]])];
    return [subtask, ...(isCluster ? [process] : []), share("busy"), share("blocked")];
  });
  const section = (title, heads, rows) => h("section", null, h("h3", null, title), table(title, ["Subtask", ...heads], rows));
  const side = (chain) => (chains.length === 1 ? "" : chain === chains.at(-1) ? " after the shuffle" : " before the shuffle");
  return [
    section("Its records", ["Rate", "In", "Dead"], records),
    chains.map((chain) => section(`Its chain's time${side(chain)}`, [...(isCluster ? ["Process"] : []), "Busy", "Pushed back"], times(chain))),
  ];
}
