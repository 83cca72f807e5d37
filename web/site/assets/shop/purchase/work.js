import { Problem } from "../../shared/http.js";

/**
 * Solves a `work` challenge off the page's thread, so that the countdown goes on and the buyer can stop it.
 *
 * @param {{ id: string, bits: number }} challenge
 * @param {AbortSignal} signal
 * @returns {Promise<string>}
 */
export async function solveInWorker({ id, bits }, signal) {
  signal.throwIfAborted();
  const worker = new Worker(new URL("work-worker.js", import.meta.url), { type: "module" });
  try {
    return await new Promise((resolve, reject) => {
      worker.onmessage = ({ data }) => resolve(data);
      worker.onerror = () => reject(new Problem(0, { code: "challenge_required" }));
      signal.addEventListener("abort", () => reject(signal.reason));
      worker.postMessage({ id, bits });
    });
  } finally {
    worker.terminate();
  }
}
