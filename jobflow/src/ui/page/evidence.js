// What is needed to understand a failure: the error, the closure's source and the record.

import { h } from "./dom.js";
import { bytes, moment, place } from "./format.js";
import { link } from "./route.js";
import { facts } from "./widgets.js";

/** @typedef {import("./types.js").Letter} Letter */
/** @typedef {import("./types.js").Site} Site */

/** A record may be megabytes long, and the page must stay quick. */
const MAX_SHOWN = 20_000;
/** A record up to this long is easier to read on one line. */
const MAX_LINE = 100;

/**
 * An operator's code, with the place that raised an error marked.
 * @param {Site} site
 * @param {import("./types.js").Location | null} [raised]
 */
export function source(site, raised) {
  const lines = site.text ? (site.prefix + site.text).split(/\r?\n/) : [];
  const indent = Math.min(...lines.filter((line) => line.trim()).map((line) => line.search(/\S/)));
  const row = (text, index) => {
    const number = site.line + index;
    const isRaised = raised?.file === site.file && raised.line === number;
    // Columns count characters, not UTF-16 units.
    const at = isRaised ? [...text].slice(0, raised.column - 1).join("").length : text.length;
    const token = text.slice(at).match(/^(\w+!?|.)?/u)[0];
    return h("span.line", { class: isRaised && "raised" },
      h("span.number", { "aria-hidden": "true" }, number),
      h("span", null, text.slice(indent, at), token && h("mark", null, token), text.slice(at + token.length)));
  };
  return h("figure.source", null, h("figcaption", null, place(site)), lines.length > 0 && h("pre", null, lines.map(row)));
}

/** @param {Letter["record"]} record @returns {[string, string]} What it is, and its text. */
function spell(record) {
  if ("value" in record) {
    const line = JSON.stringify(record.value);
    return ["Record", line.length > MAX_LINE ? JSON.stringify(record.value, null, 2) : line];
  }
  if ("text" in record) return ["Input that did not decode", record.text];
  if ("shortened" in record) return [`The start of ${bytes(record.shortened.length)} of input`, record.shortened.head];
  if ("bytes" in record) return ["Bytes, in hex", record.bytes.map((byte) => byte.toString(16).padStart(2, "0")).join(" ")];
  return ["The record could not be kept", record.unavailable];
}

/** In a list, a plain record needs no caption. @param {Letter} letter */
export function record(letter, { isBare = false } = {}) {
  const [caption, text] = spell(letter.record);
  const rest = text.length > MAX_SHOWN && " (cut short here: `dead-letters export` has all of it)";
  const needsCaption = !isBare || rest || !("value" in letter.record);
  return h("figure.record", null, needsCaption && h("figcaption", null, caption, rest), h("pre", null, text.slice(0, MAX_SHOWN)));
}

/** @param {import("./types.js").Description} failure */
export function error(failure) {
  return h("div.error", null,
    h("p.message", null, failure.error),
    failure.causes.map((cause) => h("p.cause", null, h("span.muted", null, "caused by "), cause)));
}

/** The place that raised an error, unless it is marked in the source. */
function raisedElsewhere({ site, raised_at: raised }) {
  const lines = site?.text ? site.text.split("\n").length : 0;
  const isMarked = lines > 0 && raised?.file === site.file && raised.line >= site.line && raised.line < site.line + lines;
  return raised && !isMarked && place(raised);
}

/** @param {Letter} letter */
export function whereabouts(letter) {
  const { source, line, offset } = letter.origin ?? {};
  return facts([
    ["Failed at", moment(letter.time)],
    ["Read from", line != null ? `${source}:${line}` : offset != null ? `${source} at offset ${offset}` : source],
    ["Event time", letter.event_time != null && moment(letter.event_time)],
    ["Raised at", raisedElsewhere(letter)],
    ["Attempts", letter.attempts > 1 && letter.attempts],
    ["Subtask", letter.subtask],
    ["Process", letter.process],
    ["Letter", letter.id && h("a", { href: link({ view: "letters", search: letter.id }) }, letter.id)],
  ]);
}

/** @param {Letter} letter */
export function letterEvidence(letter) {
  return [error(letter), h("div.pair", null, source(letter.site, letter.raised_at), record(letter)), whereabouts(letter)];
}

/** @param {import("./types.js").Failure} failure */
export function failureEvidence(failure) {
  const later = ({ operator, error }) => h("p.cause", null, h("span.muted", null, `afterwards${operator ? `, in ${operator}` : ""}: `), error);
  return [
    error(failure),
    h("div.pair", null, failure.site && source(failure.site, failure.raised_at), failure.record && record(failure.record)),
    failure.record
      ? whereabouts(failure.record)
      : facts([["Raised at", raisedElsewhere(failure)], ["Subtask", failure.subtask]]),
    failure.consequences.map(later),
  ];
}
