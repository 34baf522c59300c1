// Dead letters: their groups on one side, and a page of one group's letters on the other.

import { actionButton } from "./actions.js";
import { h } from "./dom.js";
import { error, record, source, whereabouts } from "./evidence.js";
import { ago, count, counted, moment, words } from "./format.js";
import { PAGE_SIZE, bag, reloadLetters, resolve } from "./mailbag.js";
import { go, link, route } from "./route.js";
import { status } from "./store.js";
import { badge } from "./widgets.js";

/** @typedef {import("./types.js").Group} Group */

export function letters() {
  const group = bag.groups?.find(({ id }) => id === bag.choice?.group);
  const { search, operator } = route();
  const nothing = search || operator ? "No dead letter matches." : "There are no dead letters.";
  return [
    h("h2.unseen", null, "Dead letters"),
    filters(),
    bag.problem && h("p.banner.bad", { role: "alert" }, `The letters could not be read: ${bag.problem}`),
    bag.damage.map((damage) => h("p.banner.warn", null, `Some letters are missing here: ${damage}`)),
    bag.groups?.length > 0
      ? h("div.letters", null,
        h("nav.card.groups", { "aria-label": "Groups of letters" }, bag.groups.map(groupLink),
          bag.unlisted > 0 && h("p.empty", null, `A search finds the ${counted(bag.unlisted, "other group")}.`)),
        group && bag.page ? groupDetail(group, bag.page) : h("p.card.empty", null, "This group has no letters left."))
      : h("p.card.empty", null, bag.groups && bag.isComplete ? nothing : "Reading the letters…"),
  ];
}

function filters() {
  const { flow, operator, search, all } = route();
  const { flows } = status().report;
  const apply = (event) => {
    event.preventDefault();
    const chosen = Object.fromEntries(new FormData(event.target.form ?? event.target));
    const to = { view: "letters", flow, operator: chosen.flow === undefined || chosen.flow === flow ? operator : "", ...chosen };
    if (link(to) === location.hash) reloadLetters();
    else go(to);
  };
  const oninput = (event) => event.target.value === "" && search && apply(event);
  const found = bag.groups && `${counted(bag.total, "letter")} in ${counted(bag.groups.length + bag.unlisted, "group")}${bag.isComplete ? "" : " so far"}`;
  return h("form.filters", { role: "search", onsubmit: apply },
    h("input", { type: "search", name: "search", value: search ?? "", placeholder: "Search records and errors", "aria-label": "Search records and errors", oninput }),
    flows.length > 1 && h("select", { name: "flow", value: flow ?? "", "aria-label": "Flow", onchange: apply },
      h("option", { value: "" }, "All flows"),
      flows.map(({ name }) => h("option", { value: name }, name))),
    h("button", null, "Search"),
    h("label", null, h("input", { type: "checkbox", name: "all", checked: Boolean(all), onchange: apply }), " Earlier runs too"),
    operator && h("span.only", null, `Only of ${operator}. `, h("a", { href: link({ view: "letters", flow, search, all }) }, "Show all")),
    h("span.muted.found", null, found));
}

/** @param {Group} group */
function groupLink(group) {
  const { now, report } = status();
  const props = { key: group.id, href: link({ ...route(), group: group.id, offset: "" }), "aria-current": group.id === bag.choice?.group && "true" };
  return h("a.group", props,
    h("span.heading", null, h("strong", null, group.operator), " ", badge("warn", count(group.count))),
    " ",
    h("span.gist", null, group.variety === "mixed" && "Other errors, such as: ", group.error, group.variety === "similar" && " (and similar)"),
    " ",
    h("span.muted", null, report.flows.length > 1 && `${group.flow} · `, `${words(group.kind)} · latest ${ago(group.last_time, now)}`));
}

/** @param {Group} group @param {NonNullable<typeof bag.page>} page */
function groupDetail(group, page) {
  const { search } = bag.choice;
  const these = `${counted(group.count, "letter")} of ${group.operator}`;
  const later = "That includes any that have joined them by the time that you answer.";
  const choice = { flow: group.flow, ...bag.choice };
  const newer = group.count - page.total;
  return h("section.card.detail", { key: group.id, "aria-labelledby": "group-title" },
    h("div.heading", null,
      h("h3", { id: "group-title" }, `${group.operator}: ${words(group.kind)}`),
      h("div.buttons", null,
        actionButton({
          id: `redrive ${group.id}`,
          label: search ? "Redrive the matches" : "Redrive all",
          question: { title: `Redrive ${these}?`, text: `They enter the operator again, with the code that is running now. ${later}` },
          run: () => resolve("redrive", choice),
        }),
        actionButton({
          id: `discard ${group.id}`,
          label: search ? "Discard the matches" : "Discard all",
          isGrave: true,
          question: { title: `Discard ${these}?`, text: `They can never be redriven afterwards. ${later}` },
          run: () => resolve("discard", choice),
        }))),
    h("p.muted", null, `From ${moment(group.first_time)} to ${moment(group.last_time)}`),
    source(group.site, page.letters[0]?.raised_at),
    h("div.heading.pager", null,
      pager(group, page),
      h("button.small", { onclick: reloadLetters }, newer > 0 ? `Show ${count(newer)} newer` : "Refresh")),
    page.letters.map(letterCard));
}

/** A page of large records is shorter, so the next starts where this one has ended. */
function pager(group, { letters, total, offset }) {
  const end = offset + letters.length;
  const last = Math.max(0, Math.ceil(total / PAGE_SIZE) - 1) * PAGE_SIZE;
  const step = (label, to, isThere) => {
    const href = link({ ...route(), group: group.id, offset: String(isThere ? to : offset) });
    return h("a", { href, "aria-disabled": String(!isThere) }, label);
  };
  return h("nav", { "aria-label": "Pages" },
    h("span", null, letters.length ? `${count(offset + 1)}–${count(end)} of ${count(total)}` : "None on this page"),
    step("Newer", Math.max(0, Math.min(offset - PAGE_SIZE, last)), offset > 0),
    step("Older", end, end < total),
    step("Oldest", Math.max(end, last), end < total));
}

/** @param {import("./types.js").Letter} letter */
function letterCard(letter) {
  const choice = { flow: letter.flow, ids: [letter.id] };
  const question = { title: `Discard letter ${letter.id}?`, text: "It can never be redriven afterwards." };
  return h("article.letter", { key: letter.id, "aria-label": `Letter ${letter.id}` },
    h("div.heading", null,
      error(letter),
      h("div.buttons", null,
        actionButton({ id: `redrive ${letter.id}`, label: "Redrive", run: () => resolve("redrive", choice) }, "small"),
        actionButton({ id: `discard ${letter.id}`, label: "Discard", isGrave: true, question, run: () => resolve("discard", choice) }, "small"))),
    record(letter, { isBare: true }),
    whereabouts(letter));
}
