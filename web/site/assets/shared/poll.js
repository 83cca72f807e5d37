// Repeats calls in a way that a whole crowd can: never in step, slower after a failure, and not from a hidden tab.

import { Problem } from "./http.js";

const LONGEST_WAIT_MS = 30_000;
const FIRST_RETRY_MS = 250;

/**
 * Runs `task` now and then again and again, until `signal` aborts or `task` returns `false`.
 * A `Problem` goes to `onProblem` and doubles the wait. Any other error is a bug, and is thrown.
 *
 * @param {() => Promise<unknown>} task
 * @param {object} options
 * @param {number} options.everyMs The average wait between runs.
 * @param {AbortSignal} options.signal
 * @param {(problem: Problem) => void} [options.onProblem]
 * @param {boolean} [options.waitFirst] For a caller that has just read the same thing.
 */
export async function poll(task, { everyMs, signal, onProblem, waitFirst = false }) {
  let waitMs = waitFirst ? jitter(everyMs) : 0;
  let failures = 0;
  while (!signal.aborted) {
    try {
      if (waitMs > 0) await sleep(waitMs, signal);
      await untilVisible(signal);
      if ((await task()) === false) return;
      failures = 0;
      waitMs = jitter(everyMs);
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof Problem)) throw error;
      onProblem?.(error);
      waitMs = backoff(everyMs, ++failures, error);
    }
  }
}

/**
 * Repeats `call`, in a hidden tab too, until it has an outcome other than a transient `Problem`.
 *
 * @template T
 * @param {() => Promise<T>} call Must be safe to repeat.
 * @param {{ signal: AbortSignal, onProblem?: (problem: Problem) => void }} options
 * @returns {Promise<T>}
 */
export async function retry(call, { signal, onProblem }) {
  for (let failures = 1; ; failures++) {
    try {
      return await call();
    } catch (error) {
      if (!(error instanceof Problem && error.transient)) throw error;
      onProblem?.(error);
      await sleep(backoff(FIRST_RETRY_MS, failures, error), signal);
    }
  }
}

/**
 * Waits for at least the `Retry-After` of an answer, and up to a quarter more.
 *
 * @param {{ retryAfterMs: number }} answer
 * @param {AbortSignal} signal
 */
export function sleepAsTold(answer, signal) {
  return sleep(Math.max(toldWait(answer), FIRST_RETRY_MS), signal);
}

/**
 * @param {number} ms
 * @param {AbortSignal} signal Its abort rejects the promise.
 */
export function sleep(ms, signal) {
  return waitFor(signal, (done) => {
    const timer = setTimeout(done, ms);
    return () => clearTimeout(timer);
  });
}

/** @param {AbortSignal} signal */
async function untilVisible(signal) {
  if (!document.hidden) return;
  await waitFor(signal, (done) => {
    document.addEventListener("visibilitychange", done);
    return () => document.removeEventListener("visibilitychange", done);
  });
}

/**
 * @param {AbortSignal} signal
 * @param {(done: () => void) => () => void} listen Returns how to stop listening.
 * @returns {Promise<void>}
 */
function waitFor(signal, listen) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const stopListening = listen(settle);
    signal.addEventListener("abort", settle);
    function settle() {
      stopListening();
      signal.removeEventListener("abort", settle);
      if (signal.aborted) reject(signal.reason);
      else resolve();
    }
  });
}

/**
 * @param {number} baseMs
 * @param {number} failures
 * @param {Problem} problem
 */
function backoff(baseMs, failures, problem) {
  return Math.max(jitter(Math.min(baseMs * 2 ** failures, LONGEST_WAIT_MS)), toldWait(problem));
}

/** @param {{ retryAfterMs: number }} answer */
function toldWait({ retryAfterMs }) {
  return retryAfterMs * (1 + Math.random() / 4);
}

/** @param {number} ms */
function jitter(ms) {
  return ms * (0.75 + Math.random() / 2);
}
