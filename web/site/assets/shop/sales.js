// What follows from a sale's terms.

import { secondsUntil } from "./clock.js";

/** @typedef {import("./api.js").Sale} Sale */

/**
 * The sale's `status` as of now. The one in an answer is a few seconds old, and buyers watch for the very second.
 *
 * @param {Sale} sale
 * @returns {Sale["status"]}
 */
export function statusOf({ status, starts_at, ends_at }) {
  if (status === "ended" || (ends_at && secondsUntil(ends_at) === 0)) return "ended";
  if (status !== "open" && starts_at && secondsUntil(starts_at) > 0) return "upcoming";
  return status === "paused" ? "paused" : "open";
}

/**
 * @param {Sale} sale
 * @param {Sale[]} sales
 * @returns Its place in a chain of rounds, from 1, or null for a sale that stands alone.
 */
export function roundOf(sale, sales) {
  const chain = new Set([sale.id]);
  let earlier = sale.follows;
  while (earlier && !chain.has(earlier)) {
    chain.add(earlier);
    earlier = sales.find(({ id }) => id === earlier)?.follows;
  }
  return sale.follows || sales.some(({ follows }) => follows === sale.id) ? chain.size : null;
}

/**
 * @param {Sale} sale
 * @param {import("./api.js").Item} item
 * @returns How many units one buyer may have, which may be `Infinity`.
 */
export function limitOf(sale, item) {
  return Math.min(...[sale.per_buyer, item.per_buyer].filter((limit) => typeof limit === "number"));
}

/**
 * Whether getting a pass takes something of the buyer.
 *
 * @param {Sale} sale
 */
export function isGuarded({ entry }) {
  return entry !== null && (entry.queue || entry.challenge !== "none");
}
