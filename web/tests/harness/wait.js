import { setTimeout as sleep } from "node:timers/promises";

/** Long enough for a busy machine. Only a test that fails waits for all of it. */
export const PATIENCE_MS = 60_000;

/** Repeats `check` until it stops throwing, and gives its result. */
export async function eventually(check) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(50);
    }
  }
}
