// Makes one order, and only one, through double clicks, reloads, other tabs and lost replies.
//
// The idempotency key and the request are saved before anything is sent. The request is repeated until it has an
// answer, and the key is kept until the buyer has seen the order that it made.

import { Problem } from "../../shared/http.js";
import { retry, sleep } from "../../shared/poll.js";
import { stored } from "../../shared/storage.js";
import { createOrder } from "../api.js";
import { now } from "../clock.js";

/** @typedef {import("./flow.js").Wish} Wish */
/** @typedef {{ key: string, quantity: number, sentAt: number, refused?: boolean, orderId?: string }} Attempt */

/** A buyer who comes back later than this has moved on, and a page that ordered by itself would surprise them. */
const RESUME_WITHIN_MS = 10 * 60_000;

/** A request that got no answer can take effect for this long after it reached a router. */
const DOUBT_MS = 10_000;

/**
 * The quantity of an attempt whose outcome the buyer has not seen, if there is one.
 *
 * @param {Wish} wish
 */
export function unfinishedQuantity(wish) {
  const attempt = recentAttempt(wish);
  return attempt && !attempt.refused ? attempt.quantity : null;
}

/**
 * @param {Wish} wish
 * @param {{ quantity: number, pass?: string }} request An unfinished attempt keeps its own quantity.
 * @param {{ signal: AbortSignal, onProblem: (problem: Problem) => void }} options
 */
export async function placeOrder(wish, { quantity, pass }, options) {
  const saved = savedAttempt(wish);
  // A refusal leaves the key in use, in case a copy of the request that was held up on its way still gets through.
  const request = { key: recentAttempt(wish)?.key ?? randomKey(), quantity: unfinishedQuantity(wish) ?? quantity };
  const save = (outcome = {}) => saved.set({ ...request, sentAt: now(), ...outcome });
  let doubtedUntil = unfinishedQuantity(wish) ? (recentAttempt(wish)?.sentAt ?? 0) + DOUBT_MS : 0;

  /** @returns {Promise<import("../api.js").Order>} */
  async function send() {
    const sentAt = now();
    save();
    try {
      return await createOrder(wish, { ...request, pass }, options.signal);
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      if (error.code === "outcome_unknown" || error.code === "no_answer") doubtedUntil = now() + DOUBT_MS;
      // A refusal is the last word only once no earlier copy can still get through.
      if (error.transient || sentAt >= doubtedUntil) throw error;
      await sleep(doubtedUntil - now(), options.signal);
      doubtedUntil = 0;
      return send();
    }
  }

  try {
    const order = await retry(send, options);
    save({ orderId: order.id });
    return order;
  } catch (error) {
    // A lapsed sign-in says nothing about the order, so the attempt is resumed after the next one.
    if (!(error instanceof Problem) || error.code === "unauthenticated") throw error;
    if (error.code === "key_reused") saved.set(null);
    else save({ refused: true });
    throw error;
  }
}

/**
 * The buyer has seen this order, so their next purchase of its item is a new one.
 *
 * @param {import("../api.js").Order} order
 */
export function closeAttempt({ id, sale, buyer, items }) {
  const saved = savedAttempt({ saleId: sale, sku: items[0].sku, buyer });
  if (saved.get()?.orderId === id) saved.set(null);
}

/** @param {Wish} wish */
function recentAttempt(wish) {
  const attempt = savedAttempt(wish).get();
  return attempt && now() - attempt.sentAt < RESUME_WITHIN_MS ? attempt : null;
}

/**
 * @param {Wish} wish
 * @returns {ReturnType<typeof stored<Attempt>>}
 */
function savedAttempt({ saleId, sku, buyer }) {
  return stored(`attempt.${JSON.stringify([saleId, sku, buyer])}`);
}

/** `crypto.randomUUID` is missing on pages that are served without TLS. */
function randomKey() {
  return Array.from(crypto.getRandomValues(new Uint32Array(4)), (word) => word.toString(36)).join("-");
}
