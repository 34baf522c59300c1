// The buttons that change the job, what they ask first, and what they report.

import { Refusal, post } from "./api.js";
import { h, patch } from "./dom.js";
import { isRunning, state, update } from "./store.js";

/** @typedef {NonNullable<typeof state.notice>} Notice */
/**
 * @typedef {object} Action
 * @property {string} id It cannot be started again while it is under way.
 * @property {string} label
 * @property {{title: string, text: string}} [question] Asked first, if it cannot be undone.
 * @property {boolean} [isGrave]
 * @property {() => Promise<Notice | null>} run
 */

/** @param {Action} action @param {string} [size] */
export function actionButton(action, size) {
  const isBusy = state.busy.has(action.id);
  const isOff = isBusy || !isRunning();
  // A `disabled` button would lose the focus.
  const props = { key: action.id, class: size, "aria-disabled": String(isOff), onclick: () => isOff || perform(action) };
  return h(action.isGrave ? "button.grave" : "button", props, action.label, isBusy && "…");
}

/** @param {Action} action */
async function perform(action) {
  if (action.question && !(await isConfirmed(action))) return;
  state.busy.add(action.id);
  update({ notice: null });
  const notice = await action.run().catch((error) => error instanceof Refusal
    ? { tone: "bad", title: `${action.label}: not done`, lines: [error.message] }
    : { tone: "bad", title: `${action.label}: no answer`, lines: ["The job may have done it all the same."] });
  state.busy.delete(action.id);
  update({ notice });
}

/** @param {Action} action @returns {Promise<boolean>} */
function isConfirmed({ question, label, isGrave }) {
  const dialog = document.querySelector("dialog");
  patch(dialog, h("form", { method: "dialog" },
    h("h2", { id: "question-title" }, question.title),
    h("p", { id: "question-text" }, question.text),
    h("div.buttons", null,
      h("button", { autofocus: "" }, "Cancel"),
      h("button.primary", { class: isGrave && "grave", value: "yes" }, label))));
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((answer) => (dialog.onclose = () => answer(dialog.returnValue === "yes")));
}

/** @param {import("./types.js").Flow} flow */
export function pauseButton({ name, is_paused, outcome }) {
  const run = async () => {
    await post(`flows/${encodeURIComponent(name)}/${is_paused ? "resume" : "pause"}`);
    const lines = is_paused ? [] : ["What it has read flows on, and checkpoints continue."];
    return { tone: "good", title: `Flow ${name} ${is_paused ? "reads its sources again" : "is paused"}`, lines };
  };
  return outcome === "running" && actionButton({ id: `pause ${name}`, label: is_paused ? "Resume" : "Pause", run });
}

export function savepointButton() {
  const run = async () => ({ tone: "good", title: "The savepoint is taken", lines: [(await post("savepoint")).path] });
  return actionButton({ id: "savepoint", label: "Take a savepoint", run });
}

/** @param {import("./types.js").Report} report */
export function stopButton({ job, flows }) {
  const lost = flows.filter((flow) => flow.outcome === "running" && !flow.can_resume).map(({ name }) => name);
  const after = lost.length ? `These flows cannot be resumed: ${lost.join(", ")}.` : "The same command resumes it from its last checkpoint.";
  const question = { title: `Stop ${job}?`, text: `This page ends with the job, and cannot start it again. ${after}` };
  const run = async () => {
    await post("stop");
    update({ hasAskedToStop: true });
    return null;
  };
  return actionButton({ id: "stop", label: "Stop", question, isGrave: true, run });
}

/** What became of the last action. Its frame is always there, so that screen readers follow it. */
export function notice() {
  const { tone, title, lines } = state.notice ?? {};
  return h("div.notices", { role: "status" }, title && h("div.card.notice", { class: tone },
    h("div.heading", null, h("strong", null, title), h("button.small", { onclick: () => update({ notice: null }) }, "Dismiss")),
    lines.map((line) => h("p", null, line))));
}
