// What the page knows. Views read it, and any change draws them again.

export const state = {
  /** @type {"connecting" | "live" | "locked" | "lost"} */
  connection: "connecting",
  /** Why the connection is lost. */
  reason: "",
  /** @type {import("./types.js").Status[]} The last few, oldest first. */
  statuses: [],
  /** @type {Record<string, import("./types.js").Sample[]>} */
  history: {},
  /** @type {Set<string>} The actions that are under way. */
  busy: new Set(),
  /** @type {{tone: string, title: string, lines: string[]} | null} What became of the last action. */
  notice: null,
  hasAskedToStop: false,
};

const changes = new EventTarget();

/** @param {Partial<typeof state>} [changed] */
export function update(changed) {
  Object.assign(state, changed);
  changes.dispatchEvent(new Event("change"));
}

/** @param {() => void} listener */
export const onUpdate = (listener) => changes.addEventListener("change", listener);

/** The latest. */
export const status = () => state.statuses.at(-1);

/** Whether the job is there to take a command. */
export const isRunning = () => state.connection === "live" && status().report.outcome === "running";
