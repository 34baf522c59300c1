// The top of every view: the job's condition, the way to the other views, and the connection.

import { savepointButton, stopButton } from "./actions.js";
import { h } from "./dom.js";
import { compact, duration, moment, words } from "./format.js";
import { link, route } from "./route.js";
import { state, status } from "./store.js";
import { conditionOf, endingOf } from "./trouble.js";
import { badge } from "./widgets.js";

/** @returns {import("./trouble.js").Condition} */
export function jobCondition() {
  const { outcome, flows } = status().report;
  if (outcome !== "running") return endingOf(outcome);
  if (state.connection === "lost") return state.hasAskedToStop ? { tone: "plain", text: "stopped" } : { tone: "bad", text: "out of reach" };
  if (state.hasAskedToStop) return { tone: "warn", text: "stopping" };
  const isBad = (flow) => conditionOf(flow).tone === "bad";
  if (flows.some((flow) => isBad(flow) && !flow.is_optional)) return { tone: "bad", text: "unhealthy" };
  if (flows.some(isBad)) return { tone: "warn", text: "degraded" };
  const conditions = flows.map(conditionOf);
  const warning = conditions.find(({ tone }) => tone === "warn");
  if (!warning) return { tone: "good", text: "healthy" };
  const isPartly = warning.text === "paused" && conditions.some(({ tone }) => tone === "good");
  return isPartly ? { tone: "warn", text: "partly paused" } : warning;
}

export function header() {
  const { report, process, processes } = status();
  const { tone, text } = jobCondition();
  const tab = (view, ...label) => h("a", { href: link({ view }), "aria-current": route().view === view && "page" }, label);
  const restarts = report.flows.reduce((sum, flow) => sum + (flow.restarts.at(-1)?.number ?? 0), 0);
  return h("header", null,
    h("div.job", null,
      h("img", { src: "icon.svg", alt: "jobflow", width: 26, height: 26 }),
      h("h1", null, report.job),
      h("span", { role: "status" }, badge(tone, text))),
    h("nav", { "aria-label": "Views" },
      tab(undefined, "Overview"),
      tab("letters", "Dead letters"),
      tab("recovery", "Recovery", restarts > 0 && [" ", badge("warn", compact(restarts))])),
    h("p.age", null, `Up ${duration(Math.floor(report.seconds))}`, processes > 1 && ` · ${processes} processes, seen from number ${process}`),
    h("div.buttons", null, savepointButton(), stopButton(report)));
}

/** Says so if what is shown is no longer live. */
export function staleness() {
  const { report, now } = status();
  const isLost = state.connection === "lost";
  const line = (tone, title, ...text) => h("p.banner", { class: tone }, h("strong", null, title), " ", text);
  const last = `This is how it stood at ${moment(now)}. The page goes on when the job is back.`;
  let banner = null;
  if (report.outcome !== "running") banner = line(endingOf(report.outcome).tone, `The job has ended: ${words(report.outcome)}.`, last);
  else if (isLost && state.hasAskedToStop) banner = line("plain", "The job was asked to stop, and no longer answers.", last);
  else if (isLost) banner = line("bad", "The job cannot be reached.", `If it has ended, its log says why. ${last} (${state.reason})`);
  return h("div.banners", { role: "alert" }, banner);
}
