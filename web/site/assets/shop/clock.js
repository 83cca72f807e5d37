// The server's clock. The browser's own may be minutes off, so it only measures how much time has passed.

import { request } from "../shared/http.js";
import { poll, retry } from "../shared/poll.js";

const RESET_EVERY_MS = 60_000;

let offsetMs = 0;

export function now() {
  return Date.now() + offsetMs;
}

/**
 * @param {string} time RFC 3339.
 * @returns Whole seconds, rounded up, and 0 once the time has come.
 */
export function secondsUntil(time) {
  return Math.max(0, Math.ceil((Date.parse(time) - now()) / 1000));
}

/**
 * Resolves once the clock is set, and goes on correcting it.
 *
 * @param {AbortSignal} signal
 * @param {(problem: import("../shared/http.js").Problem) => void} onProblem
 */
export async function startClock(signal, onProblem) {
  await retry(() => setClock(signal), { signal, onProblem });
  poll(() => setClock(signal), { everyMs: RESET_EVERY_MS, waitFirst: true, signal });
}

/**
 * Calls `tick` as each of the server's seconds begins, which is when sales open.
 *
 * @param {() => void} tick
 * @param {AbortSignal} signal
 */
export function everySecond(tick, signal) {
  const untilNextMs = 1000 - (now() % 1000);
  setTimeout(() => {
    if (signal.aborted) return;
    tick();
    everySecond(tick, signal);
  }, untilNextMs);
}

/** @param {AbortSignal} signal */
async function setClock(signal) {
  const { body, headers } = await request("GET", "/v1/time", { signal, cache: "no-store" });
  const cachedForMs = Number(headers.get("Age")) * 1000;
  // The answer's travel time is not added: running a little late, the page never offers a sale before it opens.
  offsetMs = Date.parse(body.now) + cachedForMs - Date.now();
}
