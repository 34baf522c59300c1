// The last minutes of a flow, as small line charts.

import { h } from "./dom.js";
import { duration, moment, rate } from "./format.js";
import { update } from "./store.js";

/** @typedef {import("./types.js").Sample} Sample */
/** @typedef {{name: string, tone: string, values: (number | null)[]}} Series */

const [WIDTH, HEIGHT] = [300, 100];
/** The time that a chart covers grows in steps, so that its lines are not squeezed on every update. */
const SPANS_MS = [30_000, 60_000, 120_000, 180_000, 300_000];
/** Rates are means over this many samples, or a source that polls would draw a comb. */
const SMOOTHING = 3;

/** @type {number | null} Where the pointer is, from 0 to 1. All the charts follow it. */
let pointer = null;

/** @param {Sample[]} samples */
export function charts(samples) {
  const times = samples.map((sample) => sample.time);
  const rates = (name, tone, field) => ({ name, tone, values: ratesOf(samples, field) });
  const levels = (name, tone, field) => ({ name, tone, values: samples.map((sample) => sample[field]) });
  return h("div.charts", null,
    chart("Throughput", times, rate, [rates("read", "first", "read"), rates("out", "second", "out")]),
    chart("Latency", times, duration, [levels("median", "first", "latency_p50"), levels("p99", "second", "latency_p99")]),
    chart("Failures", times, rate, [rates("dead letters", "failing", "dead")]));
}

/** A total that falls has been through a restart, which leaves a gap. */
function ratesOf(samples, field) {
  return samples.map((sample, index) => {
    const before = samples[Math.max(0, index - SMOOTHING)];
    const rise = sample[field] - before[field];
    return sample.time > before.time && rise >= 0 ? (rise * 1000) / (sample.time - before.time) : null;
  });
}

/** A round number that is no less than `value`. */
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 1.5, 2, 3, 5, 7.5, 10].find((step) => step * unit >= value);
}

/** @param {string} title @param {number[]} times @param {(value: number | null) => string} show @param {Series[]} series */
function chart(title, times, show, series) {
  const end = times.at(-1) ?? 0;
  const span = SPANS_MS.find((span) => span >= end - (times[0] ?? 0)) ?? SPANS_MS.at(-1);
  const most = Math.max(0, ...series.flatMap(({ values }) => values));
  const top = most > 0 ? ceiling(most) : 1;
  const x = (index) => (WIDTH * (1 - (end - times[index]) / span)).toFixed(1);
  const y = (value) => (HEIGHT * (1 - value / top)).toFixed(1);
  const pointed = pointer === null ? -1 : times.findIndex((time) => time >= end - span * (1 - pointer));
  const line = ({ tone, values }) => {
    const points = values.flatMap((value, index) => (value === null || times[index] < end - span ? [] : [[x(index), y(value)]]));
    return points.length > 0 && h("g", { class: tone },
      h("polygon", { points: [[points[0][0], HEIGHT], ...points, [points.at(-1)[0], HEIGHT]].join(" ") }),
      h("polyline", { points: points.join(" ") }));
  };
  const reading = ({ name, tone, values }) => {
    const value = pointed < 0 ? values.slice(-SMOOTHING).findLast((value) => value !== null) : values[pointed];
    return h("span.reading", { class: tone }, h("strong", null, show(value ?? null)), " ", name);
  };
  const label = `${title} in the last ${duration(span / 1000)}: at most ${show(most)}`;
  return h("section.card.chart", null,
    h("h3", null, title),
    h("p.readings", null, series.map(reading)),
    h("div.plot", { onpointermove: follow, onpointerleave: follow },
      h("span.top", { "aria-hidden": "true" }, most > 0 && show(top)),
      h("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": label },
        series.toReversed().map(line),
        pointed >= 0 && h("path.pointer", { d: `M${x(pointed)} 0V${HEIGHT}` }))),
    h("p.axis", { "aria-hidden": "true" },
      h("span", null, `${duration(span / 1000)} ago`),
      h("span", null, pointed < 0 ? "now" : moment(times[pointed]))));
}

/** @param {PointerEvent & {currentTarget: Element}} event */
function follow(event) {
  const { left, width } = event.currentTarget.getBoundingClientRect();
  pointer = event.type === "pointerleave" ? null : (event.clientX - left) / width;
  update();
}
