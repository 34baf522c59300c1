// A flow, drawn: a box for each chain, a row for each operator, a line for each shuffle.

import { h } from "./dom.js";
import { bytes, compact, counted, duration, percent, rate, words } from "./format.js";
import { BOX, layOut, middleOf } from "./layout.js";
import { BLOCKED, SKEWED, lagOf } from "./rates.js";
import { link, route } from "./route.js";
import { status, update } from "./store.js";
import { badge, bar } from "./widgets.js";

/** @typedef {import("./types.js").Flow} Flow */
/** @typedef {import("./rates.js").Rates} Rates */

/** How each route is named. */
export const ROUTES = { key: "by key", rebalance: "rebalance", broadcast: "broadcast", forward: "forward" };
/** Any smaller and the text could not be read, so the graph scrolls instead. */
const MIN_SCALE = 0.7;
/** What the page's margins and the card's border take of the window's width. */
const FRAME = 52;
const ARROW = 7;
const INDENT = 12;

let isFullSize = false;
let cached = { shape: "", layout: null };

/** @param {Flow} flow @param {Rates} rates */
export function graph(flow, rates) {
  const shape = JSON.stringify([flow.edges, flow.chains.map((chain) => chain.operators)]);
  if (shape !== cached.shape) cached = { shape, layout: layOut(flow) };
  const { boxes, wires, width, height } = cached.layout;
  // By the window and not the card, so that nothing changes size when an operator's panel opens.
  const fit = Math.min(1, Math.max(MIN_SCALE, (document.documentElement.clientWidth - FRAME) / width));
  const resize = () => {
    isFullSize = !isFullSize;
    update();
  };
  const routes = Object.keys(ROUTES).filter((route) => wires.some(({ edge }) => edge.route === route));
  return h("section.card.graph", { "aria-label": "Graph" },
    h("div.heading", null,
      h("h3", null, `${counted(flow.operators.length, "operator")} in ${counted(boxes.length, "chain")}`),
      h("p.legend", { "aria-hidden": "true" },
        routes.map((route) => h("span", null, h("svg", { width: 22, height: 8 }, h("path.wire", { class: route, d: "M0 4H22" })), ROUTES[route])),
        h("span", null, bar(["busy", 1]), "busy"),
        h("span", null, bar(["blocked", 1]), "pushed back")),
      fit < 1 && h("button.small", { onclick: resize }, isFullSize ? "Fit" : "Full size")),
    h("div.scrolls", { key: flow.name },
      h("div.canvas", { style: { width: `${width}px`, height: `${height}px`, zoom: isFullSize ? 1 : fit } },
        h("svg.wires", { width, height, "aria-hidden": "true" }, wires.map((one) => wire(one, flow, rates))),
        boxes.map((box) => chain(box, flow, rates)))));
}

function wire({ edge, points }, flow, rates) {
  const hops = points.slice(1).map(([left, y], index) => {
    const [from, fromY] = [points[index][0] + BOX.width, points[index][1]];
    const to = left - ARROW;
    const middle = (from + to) / 2;
    return `H${from}C${middle} ${fromY} ${middle} ${y} ${to} ${y}`;
  });
  const [x, y] = points.at(-1);
  const isChosen = [edge.from, edge.to].some((end) => flow.operators[end].name === route().operator);
  const isBlocked = rates.chains[edge.from_chain]?.blocked >= BLOCKED;
  return h("g", { class: isChosen ? "chosen" : isBlocked && "blocked" },
    h("path.wire", { class: edge.route, d: `M${points[0][0] + BOX.width} ${points[0][1]}${hops.join("")}` }),
    h("path.arrow", { d: `M${x} ${y}l${-ARROW} -4v8z` }));
}

/** @param {import("./layout.js").Box} box @param {Flow} flow @param {Rates} rates */
function chain(box, flow, rates) {
  const load = rates.chains[box.chain];
  const isBlocked = load?.blocked >= BLOCKED;
  const inputs = flow.edges.filter((edge) => edge.to_chain === box.chain && edge.from_chain !== box.chain);
  const readsLetters = inputs.some((edge) => edge.route === "letters");
  const feeds = inputs.map((edge) => `, after ${flow.operators[edge.from]?.name} (${ROUTES[edge.route]})`);
  const label = `Chain ${box.chain + 1}${readsLetters ? ", of the flow's dead letters" : feeds.join("")}`;
  const style = { left: `${box.x}px`, top: `${box.y}px`, width: `${BOX.width}px` };
  return h("div.chain", { class: isBlocked && "blocked", role: "group", "aria-label": label, style },
    h("div.load", { style: { height: `${BOX.head}px` } },
      h("span", null, counted(flow.chains[box.chain].parallelism, "subtask")),
      load && h("span.share", null, isBlocked ? `${percent(load.blocked)} pushed back` : `${percent(load.busy)} busy`),
      bar(["busy", load?.busy], ["blocked", load?.blocked])),
    box.rows.map((row) => operator(row, box.chain, flow, rates)),
    rail(box));
}

/** The line down a chain's rows, which shows where it branches. */
function rail({ rows, height }) {
  const x = (row) => 14 + row.depth * INDENT;
  const stem = (row, index) => row.parent !== null && `M${x(rows[row.parent])} ${middleOf(row.parent)}V${middleOf(index)}H${x(row)}`;
  return h("svg.rail", { width: BOX.width, height, "aria-hidden": "true" },
    h("path", { d: rows.map(stem).filter(Boolean).join("") }),
    rows.map((row, index) => h("circle", { cx: x(row), cy: middleOf(index), r: 3.5 })));
}

function operator(row, chain, flow, rates) {
  const [operator, pace] = [flow.operators[row.operator], rates.operators[row.operator]];
  // An operator with a part on each side of a shuffle has its figures on the last.
  const goesOn = flow.chains.findLastIndex(({ operators }) => operators.includes(row.operator)) !== chain;
  const isChosen = route().operator === operator.name;
  const marks = goesOn ? [] : marksOf(operator, pace, flow);
  const props = {
    href: link({ flow: flow.name, operator: operator.name }),
    class: marks[0]?.[0],
    title: [operator.name, ...marks.map(([, text]) => text)].join("\n"),
    "aria-current": isChosen && "true",
    style: { height: `${BOX.row}px`, paddingLeft: `${26 + row.depth * INDENT}px` },
  };
  // A name that the plan gave says the kind already, and the code says more.
  const code = operator.name.startsWith(operator.kind) && operator.site.text.replace(/\s+/g, " ");
  const about = goesOn ? "before the shuffle" : code ? h("code", null, code) : operator.kind;
  return h("a.operator", props,
    h("span.first", null, h("span.name", null, operator.name), " ", !goesOn && h("span.rate", null, pace ? rate(pace.rate) : compact(operator.in))),
    h("span.second", null, marks.length ? marks.map(([tone, text]) => [" ", badge(tone, text)]) : [" ", about]));
}

/** What stands out about an operator, the gravest first. */
export function marksOf(operator, pace, flow) {
  const names = (reports) => reports.some((report) => report?.operator === operator.name);
  const restarts = flow.restarts.filter(({ cause }) => cause.operator === operator.name).length;
  // Operators that only pass a watermark on would all repeat the same lag.
  const lag = operator.state_bytes > 0 ? lagOf(operator.watermark, status().now) : null;
  /** @type {[import("./widgets.js").Tone, string][]} */
  const marks = [
    names([flow.failure]) && ["bad", "failed"],
    names(flow.outages) && ["bad", "waiting"],
    names(flow.stalls) && !names(flow.outages) && ["bad", "stalled"],
    operator.breaker && operator.breaker !== "closed" && ["bad", `breaker ${words(operator.breaker)}`],
    operator.dead > 0 && [operator.over_budget ? "bad" : "warn", `${compact(operator.dead)} dead`],
    restarts > 0 && ["warn", counted(restarts, "restart")],
    names(flow.overdue) && ["warn", "overdue"],
    pace?.skew >= SKEWED && ["warn", `skew ${pace.skew.toFixed(1)}×`],
    operator.state_bytes > 0 && !["source", "sink", "event_time"].includes(operator.kind) && ["plain", `${bytes(operator.state_bytes)} state`],
    lag !== null && ["plain", `${duration(Math.round(lag))} lag`],
    operator.breaker === "closed" && ["plain", "breaker closed"],
  ];
  return marks.filter(Boolean);
}
