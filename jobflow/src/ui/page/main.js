// Asks the job how it is doing, and draws the page whenever anything changes.

import { notice } from "./actions.js";
import { get } from "./api.js";
import { h, patch, visible } from "./dom.js";
import { door } from "./door.js";
import { overview } from "./flow.js";
import { header, jobCondition, staleness } from "./header.js";
import { letters } from "./letters.js";
import { refreshLetters } from "./mailbag.js";
import { recovery } from "./recovery.js";
import { route, takeToken } from "./route.js";
import { onUpdate, state, status, update } from "./store.js";

const EVERY_MS = 1000;
/** Rates are over this many statuses: enough to be steady, and few enough to be of now. */
const KEPT = 5;
/** A status that is older than this, as after a sleep, says nothing of now. */
const FRESH_MS = 15_000;

function draw() {
  const page = document.getElementById("page");
  if (!status() || state.connection === "locked") return patch(page, door(poll));
  const view = new Map([["letters", letters], ["recovery", recovery]]).get(route().view) ?? overview;
  patch(page, header(), staleness(), h("main", { key: view.name, class: state.connection }, view()), notice());
  const title = visible(`${status().report.job}: ${jobCondition().text}`);
  if (document.title !== title) document.title = title;
}

/** A request starts only when the one before has ended, so a slow job is not pressed harder. */
async function poll() {
  try {
    const [latest, history] = await Promise.all([get("status", { watching: "true" }), !route().view && get("history")]);
    const isSameRun = latest.report.seconds >= (status()?.report.seconds ?? 0);
    const earlier = state.statuses.filter(({ now }) => isSameRun && latest.now - now < FRESH_MS);
    Object.assign(state, {
      connection: "live",
      statuses: [...earlier, latest].slice(-KEPT),
      history: history ? history.flows : state.history,
      hasAskedToStop: state.hasAskedToStop && state.connection === "live",
    });
    if (route().view === "letters") refreshLetters();
  } catch (error) {
    Object.assign(state, { connection: error.status === 401 ? "locked" : "lost", reason: error.message });
  }
  update();
}

function navigate() {
  takeToken();
  if (route().view === "letters") refreshLetters();
  update();
}

onUpdate(draw);
addEventListener("hashchange", navigate);
addEventListener("resize", draw);
takeToken();
draw();
for (;;) {
  await poll().catch(reportError);
  await new Promise((wake) => setTimeout(wake, EVERY_MS));
}
