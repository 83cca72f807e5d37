// The calls that the storefront makes, and the parts of their answers that it reads.

import { request, withQuery } from "../shared/http.js";
import { requestAsBuyer } from "./session.js";

/**
 * @typedef {object} Sale
 * @property {string} id
 * @property {string} name
 * @property {"upcoming" | "open" | "paused" | "ended"} status
 * @property {string | null} starts_at
 * @property {string | null} ends_at
 * @property {string | null} currency
 * @property {number | "unlimited"} per_buyer
 * @property {"any" | "server"} callers
 * @property {{ challenge: "none" | "work" | "sum", queue: boolean } | null} entry
 * @property {number} max_hold_seconds
 * @property {string} [checkout_url]
 * @property {string} [follows]
 * @property {Item[]} items
 * @property {number} item_count
 */

/**
 * @typedef {object} Item
 * @property {string} sku
 * @property {string} name
 * @property {string} [description]
 * @property {string} [image_url]
 * @property {string | null} price
 * @property {string | null} list_price
 * @property {number | "unlimited"} per_buyer
 * @property {number} [stock] Left out, like `available`, when the sale hides its stock.
 * @property {number} [carried]
 * @property {number | null} [available] Null, like `in_stock`, when it can't be counted just now.
 * @property {boolean | null} in_stock
 */

/**
 * @typedef {object} Order
 * @property {string} id
 * @property {number} version
 * @property {string} sale
 * @property {string} buyer
 * @property {"held" | "confirmed" | "expired" | "cancelled" | "refunded"} status
 * @property {{ sku: string, name: string, quantity: number, price: string | null }[]} items
 * @property {string | null} total
 * @property {string | null} currency
 * @property {string} created_at
 * @property {string | null} expires_at
 */

/**
 * Sales are read with no credentials, so that a CDN can give everyone the same answer.
 *
 * @param {number} itemsEach
 * @param {AbortSignal} signal
 * @returns {Promise<Sale[]>}
 */
export function listSales(itemsEach, signal) {
  return allPages("sales", (page) => request("GET", withQuery("/v1/sales", { items: itemsEach, ...page }), { signal }));
}

/**
 * @param {string} saleId
 * @param {{ sku: string } | { search: string, offset: number, limit: number }} whichItems
 * @param {AbortSignal} signal
 * @returns {Promise<Sale>}
 */
export async function readSale(saleId, whichItems, signal) {
  return (await request("GET", withQuery(salePath(saleId), whichItems), { signal })).body;
}

/**
 * @param {string} saleId
 * @param {{ buyer: string, ticket?: string, solution?: string }} body
 * @param {AbortSignal} signal
 */
export function askForPass(saleId, body, signal) {
  return requestAsBuyer("POST", `${salePath(saleId)}/pass`, { body, signal });
}

/**
 * Naming the buyer gets the call refused if another tab has since signed somebody else in.
 *
 * @param {import("./purchase/flow.js").Wish} wish
 * @param {{ key: string, quantity: number, pass?: string }} attempt
 * @param {AbortSignal} signal
 * @returns {Promise<Order>}
 */
export async function createOrder({ saleId, sku, buyer }, { key, quantity, pass }, signal) {
  const headers = { "Idempotency-Key": key, ...(pass && { "Stockade-Pass": pass }) };
  const body = { buyer, items: [{ sku, quantity }], channel: "storefront" };
  return (await requestAsBuyer("POST", `${salePath(saleId)}/orders`, { body, headers, signal })).body;
}

/**
 * The buyer's own orders in a sale.
 *
 * @param {string} saleId
 * @param {{ status?: Order["status"] }} filter
 * @param {AbortSignal} signal
 * @returns {Promise<Order[]>}
 */
export function listOrders(saleId, filter, signal) {
  const path = `${salePath(saleId)}/orders`;
  return allPages("orders", (page) => requestAsBuyer("GET", withQuery(path, { ...filter, ...page }), { signal }));
}

/**
 * @param {string} orderId
 * @param {AbortSignal} signal
 * @returns {Promise<Order>}
 */
export async function readOrder(orderId, signal) {
  return (await requestAsBuyer("GET", orderPath(orderId), { signal })).body;
}

/**
 * @param {string} orderId
 * @param {AbortSignal} signal
 * @returns {Promise<Order>}
 */
export async function cancelOrder(orderId, signal) {
  return (await requestAsBuyer("POST", `${orderPath(orderId)}/cancel`, { signal })).body;
}

/**
 * @param {string} member The list's name in the answer.
 * @param {(page: { limit: number, after?: string }) => Promise<{ body: any }>} readPage
 */
async function allPages(member, readPage) {
  const all = [];
  let after;
  do {
    const { body } = await readPage({ limit: 1000, after });
    all.push(...body[member]);
    after = body.next;
  } while (after);
  return all;
}

/** @param {string} id */
function salePath(id) {
  return `/v1/sales/${encodeURIComponent(id)}`;
}

/** @param {string} id */
function orderPath(id) {
  return `/v1/orders/${encodeURIComponent(id)}`;
}
