// The two calls that a purchase takes. `undefined` means that the call may or may not have taken effect.

import { setTimeout as sleep } from "node:timers/promises";
import createClient from "openapi-fetch";
import type { components, paths } from "./openapi.js";
import { setting } from "./setting.js";

export type Order = components["schemas"]["Order"];
type Purchase = components["schemas"]["Purchase"];

const TRY_AGAIN = [429, 502, 503, 504];
const MAX_ATTEMPTS = 4;
const MAX_PAUSE_MS = 5000;
// Stockade answers within 5 s.
const TIMEOUT_MS = 6000;

const client = createClient<paths>({
  baseUrl: setting("STOCKADE_URL"),
  headers: { Authorization: `Bearer ${setting("STOCKADE_SERVER_KEY")}` },
  fetch: (request) => fetch(request, { signal: AbortSignal.timeout(TIMEOUT_MS) }),
});

/** Every attempt has the same key, so together they make at most one order. */
export async function order(sale: string, body: Purchase, key: string) {
  const params = { path: { sale }, header: { "Idempotency-Key": key } };
  for (let attempt = 1; ; attempt++) {
    const answer = await client.POST("/v1/sales/{sale}/orders", { params, body }).catch(noAnswer);
    if (answer && !TRY_AGAIN.includes(answer.response.status)) return answer;
    const pause = retryAfterMs(answer?.response) ?? backoffMs(attempt);
    if (attempt === MAX_ATTEMPTS || pause > MAX_PAUSE_MS) return undefined;
    await sleep(pause);
  }
}

/** One attempt, since the payment provider repeats a callback that fails. */
export function confirm(id: string, reference: string) {
  return client.POST("/v1/orders/{id}/confirm", { params: { path: { id } }, body: { reference } }).catch(noAnswer);
}

function noAnswer(error: unknown): undefined {
  console.error(`No answer from Stockade: ${error}`);
}

function retryAfterMs(response?: Response) {
  const seconds = Number.parseInt(response?.headers.get("Retry-After") ?? "", 10);
  return seconds >= 0 ? seconds * 1000 : undefined;
}

/** Random, so that a crowd does not come back all at once. */
function backoffMs(attempt: number) {
  return Math.random() * 100 * 2 ** attempt;
}
