// Small parts that several views share.

import { h } from "./dom.js";

/** @typedef {import("./dom.js").Content} Content */
/** @typedef {"good" | "warn" | "bad" | "plain"} Tone */

/** @param {Tone} tone @param {Content} text */
export const badge = (tone, text) => h("span.badge", { class: tone }, text);

/** Leaves out those that have no value. @param {Content[][]} pairs Each a name and a value. */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value || value === 0);
  return h("dl.facts", null, known.map(([name, value]) => h("div", { key: name }, h("dt", null, name), h("dd", null, value))));
}

/** The first column names each row. @param {string} label @param {string[]} heads @param {Content[][]} rows */
export function table(label, heads, rows) {
  const line = ([first, ...rest]) => h("tr", null, h("th", { scope: "row" }, first), rest.map((cell) => h("td", null, cell)));
  return h("div.scrolls", { tabindex: 0, role: "group", "aria-label": label },
    h("table", null,
      h("thead", null, h("tr", null, heads.map((head) => h("th", { scope: "col" }, head)))),
      h("tbody", null, rows.map(line))));
}

/** Shares of a whole, side by side. The figures must be given as text too. @param {[string, number][]} shares */
export function bar(...shares) {
  const part = ([name, share]) => h("span", { class: name, style: { width: `${Math.min(1, share || 0) * 100}%` } });
  return h("span.bar", { "aria-hidden": "true" }, shares.map(part));
}
