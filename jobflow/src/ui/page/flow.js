// The overview: what is wrong, and then one flow's figures, charts and graph.

import { pauseButton } from "./actions.js";
import { charts } from "./charts.js";
import { h } from "./dom.js";
import { NONE, ago, bytes, count, duration, percent } from "./format.js";
import { graph } from "./graph.js";
import { operatorPanel } from "./operator.js";
import { lagOf, ratesOf } from "./rates.js";
import { link, route } from "./route.js";
import { state, status } from "./store.js";
import { conditionOf, isIll, trouble } from "./trouble.js";
import { badge, facts } from "./widgets.js";

/** @typedef {import("./types.js").Flow} Flow */

/** How many of the splits that hold the watermark back are named. */
const MAX_SPLITS = 3;

/** The flow that is shown unless the address names one. It is chosen once, so that the view stays. */
let usual = null;

export function overview() {
  const { flows } = status().report;
  usual ??= (flows.find(isIll) ?? flows[0])?.name;
  const flow = flows.find(({ name }) => name === (route().flow ?? usual)) ?? flows[0];
  if (!flow) return h("p.empty", null, "The job is starting its flows.");
  const rates = ratesOf(flow);
  const chosen = flow.operators.findIndex(({ name }) => name === route().operator);
  return [
    trouble(flows),
    h("section.flow", { "aria-label": `Flow ${flow.name}` },
      h("div.heading", null,
        h("h2.unseen", null, `Flow ${flow.name}`),
        h("nav.flows", { "aria-label": "Flows" }, flows.map((one) => tab(one, one === flow))),
        pauseButton(flow)),
      h("div.card.summary", null, summary(flow)),
      charts(state.history[flow.name] ?? []),
      graph(flow, rates)),
    chosen >= 0 && operatorPanel(flow, chosen, rates),
  ];
}

/** @param {Flow} flow @param {boolean} isShown */
function tab(flow, isShown) {
  const { tone, text } = conditionOf(flow);
  const props = { key: flow.name, href: link({ flow: flow.name }), "aria-current": isShown && "true" };
  return h("a", props, flow.name, " ", badge(tone, text));
}

/** @param {Flow} flow */
function summary(flow) {
  const { now } = status();
  const sum = (operators, field) => operators.reduce((sum, operator) => sum + operator[field], 0);
  const latest = flow.checkpoints.recent.at(-1);
  const recovery = (text) => h("a", { href: link({ view: "recovery" }) }, text);
  const note = (text) => h("span.note", null, " ", text);
  const { watermark, sla } = flow;
  const splits = watermark?.held_back_by ?? [];
  const more = splits.length > MAX_SPLITS ? " and more" : "";
  return facts([
    ["Read", [count(sum(flow.operators.filter(({ kind }) => kind === "source"), "in")), flow.progress != null && note(`${percent(flow.progress)} of the input`)]],
    ["Dead letters", h("a", { href: link({ view: "letters", flow: flow.name }) }, count(sum(flow.operators, "dead")))],
    ["Restarts", recovery(count(flow.restarts.at(-1)?.number ?? 0))],
    ["Last checkpoint", latest ? [recovery(ago(latest.time, now)), note(bytes(latest.bytes))] : NONE],
    ["Over the SLA", sla && [count(sla.breaches), note(`of ${count(sla.records)} took over ${duration(sla.limit_seconds)}`)]],
    ["Watermark lag", watermark && [
      watermark.time === null ? "no watermark yet" : duration(lagOf(watermark.time, now)),
      splits.length > 0 && note(`${watermark.time === null ? "waiting for" : "set by"} ${splits.slice(0, MAX_SPLITS).join(", ")}${more}`),
    ]],
  ]);
}
