// The parts of the job's JSON that the page reads. Only editors and type checkers load this file.

/**
 * @typedef {{now: number, process: number, processes: number, report: Report}} Status
 * @typedef {{job: string, outcome: string, seconds: number, flows: Flow[]}} Report
 * @typedef {{file: string, line: number, column: number}} Location
 * @typedef {Location & {prefix: string, text: string}} Site
 * @typedef {{kind: string, error: string, causes: string[], raised_at: Location | null}} Description
 * @typedef {{from: number, to: number, from_chain: number, to_chain: number, route: string}} Edge
 * @typedef {{process: number, busy_seconds: number, blocked_seconds: number}} Clocks
 * @typedef {{operators: number[], parallelism: number, subtasks: Clocks[]}} Chain
 * @typedef {{number: number, time: number, bytes: number, seconds: number}} Checkpoint
 */

/**
 * @typedef {object} Flow
 * @property {string} name
 * @property {string} outcome
 * @property {"starting" | "running" | "recovering" | "stopping" | "over"} phase
 * @property {number} seconds
 * @property {boolean} is_paused
 * @property {boolean} is_optional
 * @property {boolean} can_resume
 * @property {{is_healthy: boolean, reason: string | null}} health
 * @property {Failure | null} failure
 * @property {{number: number, time: string, delay_seconds: number, cause: Failure}[]} restarts
 * @property {{operator: string | null, reason: string}[]} outages
 * @property {{operator: string, site: Site, subtask: number, limit_seconds: number}[]} overdue
 * @property {{cause: string, operator: string | null, seconds: number}[]} stalls
 * @property {{checkpoint: number, time: string, is_savepoint: boolean} | null} resumed
 * @property {string[]} notes
 * @property {number | null} progress
 * @property {{time: number | null, held_back_by: string[]} | null} watermark
 * @property {{limit_seconds: number, records: number, breaches: number} | null} sla
 * @property {{count: number, bytes: number, longest_pause_seconds: number, recent: Checkpoint[]}} checkpoints
 * @property {Operator[]} operators
 * @property {Chain[]} chains
 * @property {Edge[]} edges
 */

/**
 * @typedef {object} Operator
 * @property {string} name
 * @property {string} kind
 * @property {Site} site
 * @property {number} in
 * @property {number} ok
 * @property {number} filtered
 * @property {number} skipped
 * @property {number} dead
 * @property {number} pending
 * @property {number} retries
 * @property {number} [fallbacks]
 * @property {number} [missed_ticks]
 * @property {boolean} over_budget
 * @property {Letter | null} example
 * @property {{in: number, ok: number, dead: number}[]} subtasks
 * @property {number} state_bytes
 * @property {number} state_keys
 * @property {number | null} watermark
 * @property {"closed" | "open" | "half_open" | null} breaker
 * @property {Record<string, number>} counters
 */

/**
 * @typedef {Description & {
 *   operator: string | null, site: Site | null, subtask: number | null, record: Letter | null,
 *   consequence_of: string | null, consequences: Failure[],
 * }} Failure
 * @typedef {Description & {
 *   id: string, time: string, flow: string, operator: string, site: Site, subtask: number, process?: number,
 *   attempts: number, record: Record<string, any>, event_time: number | null,
 *   origin: {source: string, line: number | null, offset: number | null} | null,
 * }} Letter
 * @typedef {{
 *   id: string, flow: string, operator: string, kind: string, error: string, count: number,
 *   variety: "same" | "similar" | "mixed", first_time: string, last_time: string, site: Site,
 * }} Group
 * @typedef {{
 *   time: number, read: number, out: number, dead: number, latency_p50: number | null, latency_p99: number | null,
 * }} Sample
 */

export {};
