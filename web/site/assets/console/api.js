// Every call that the console makes. All of them are in the public API.

/** @import { Options } from "../shared/http.js" */
/** @import { Audit, Cluster, Finding, ItemTerms, Live, Order, Sale, Terms, TermsVersion, Webhook } from "./types.js" */
import { Problem, request, withQuery } from "../shared/http.js";
import { session } from "./session.js";

/** @typedef {Parameters<typeof withQuery>[1]} Query */

/** For the calls whose work grows with the sale. */
const SLOW = { timeoutMs: 120_000 };
const EXPORT_TIMEOUT_MS = 3_600_000;

/** @param {string} method @param {string} path @param {Options} [options] */
async function call(method, path, options = {}) {
  const headers = { Authorization: `Bearer ${session.key}`, ...options.headers };
  try {
    return await request(method, `/v1/${path}`, { ...options, headers, cache: "no-store" });
  } catch (error) {
    // The key has been changed since signing in.
    if (error instanceof Problem && error.status === 401) session.key = null;
    throw error;
  }
}

/** @param {string} path @param {Query} [query] @param {Options} [options] */
const get = async (path, query = {}, options) => (await call("GET", withQuery(path, query), options)).body;

/** @param {string} path @param {unknown} body @param {Options} [options] */
const post = async (path, body, options) => (await call("POST", path, { ...options, body })).body;

/**
 * In terms, `null` means "not set". With one way to say that, terms can be merged and compared.
 *
 * @param {unknown} terms
 */
const withoutNulls = (terms) => JSON.parse(JSON.stringify(terms, (_, value) => value ?? undefined));

/** @param {string} id */
const salePath = (id) => `sales/${encodeURIComponent(id)}`;

/** @param {string} id */
const orderPath = (id) => `orders/${encodeURIComponent(id)}`;

/**
 * This call needs the admin key but no leader, so one can sign in during an outage.
 *
 * @param {string} key
 */
export const checkKey = (key) => call("GET", "cluster", { headers: { Authorization: `Bearer ${key}` } });

/** @returns {Promise<number>} The router's time, since the browser's may be off. */
export const now = async () => Date.parse((await get("time")).now);

// Sales

/** @param {Query} page @returns {Promise<{ sales: Sale[], next?: string }>} Without their items. */
export const listSales = (page) => get("sales", { ...page, items: 0 });

/** @param {string} id @param {Query} items Which of its items to give. @returns {Promise<Sale>} */
export const readSale = (id, items) => get(salePath(id), items);

/** @param {string} id @returns {Promise<TermsVersion>} */
export async function readTerms(id) {
  const { body, headers } = await call("GET", `${salePath(id)}/terms`, SLOW);
  return { terms: withoutNulls(body), etag: String(headers.get("ETag")) };
}

/**
 * @param {string} id
 * @param {Terms} terms
 * @param {Record<string, string>} headers
 * @returns {Promise<Sale>}
 */
const putTerms = async (id, terms, headers) =>
  (await call("PUT", `${salePath(id)}?replace=true`, { ...SLOW, body: terms, headers })).body;

/**
 * Fails with `precondition_failed` if the id is taken.
 *
 * @param {string} id
 * @param {Terms} terms
 */
export const createSale = (id, terms) => putTerms(id, terms, { "If-None-Match": "*" });

/**
 * Fails with `precondition_failed` if the sale's terms are no longer those of `base`.
 *
 * @param {string} id
 * @param {Terms} terms
 * @param {TermsVersion} base
 */
export async function replaceTerms(id, terms, base) {
  // A pause makes a new version too, and that should not cost the operator their edit.
  const latest = await readTerms(id);
  const unchanged = JSON.stringify(latest.terms) === JSON.stringify(base.terms);
  return putTerms(id, terms, { "If-Match": unchanged ? latest.etag : base.etag });
}

/**
 * @param {Sale} sale As it was read.
 * @param {string} sku
 * @param {number} stock
 * @returns {Promise<Sale>}
 */
export async function setStock({ id, version }, sku, stock) {
  const headers = { "If-Match": `"${version}"` };
  return (await call("PATCH", salePath(id), { ...SLOW, body: { items: [{ sku, stock }] }, headers })).body;
}

/** @param {string} id @param {"pause" | "resume"} step @returns {Promise<Sale>} */
export const stepSale = (id, step) => post(`${salePath(id)}/${step}`, {});

/** @param {Blob} file @param {string} [currency] @returns {Promise<{ items: ItemTerms[], notes: string[] }>} */
export const readSheet = async (file, currency) =>
  withoutNulls(await post(withQuery("sheets", { currency }), file, SLOW));

/** @param {string} id @returns {Promise<Live>} */
export const readLive = (id) => get(`${salePath(id)}/live`);

/** @param {string} id @returns {Promise<Audit>} */
export const audit = (id) => get(`${salePath(id)}/audit`, {}, SLOW);

// Orders

/** @param {string} id @param {Query} filter @returns {Promise<{ orders: Order[], next?: string }>} */
export const listOrders = (id, filter) => get(`${salePath(id)}/orders`, filter, SLOW);

/** @param {string} id @returns {Promise<Blob>} */
export const exportOrders = (id) => get(`${salePath(id)}/export`, {}, { read: "blob", timeoutMs: EXPORT_TIMEOUT_MS });

/** @param {string} id @returns {Promise<Order>} */
export const readOrder = (id) => get(orderPath(id));

/** @param {string} id @param {"confirm" | "cancel" | "refund"} step @param {object} body */
export const stepOrder = (id, step, body) => post(`${orderPath(id)}/${step}`, body);

/** @param {string} id @param {string} buyer @returns {Promise<{ cancelled: number }>} */
export const cancelHolds = (id, buyer) => post(`${salePath(id)}/cancel-holds`, { buyer }, SLOW);

/**
 * @param {string} id
 * @param {number} until
 * @returns {Promise<{ extended: number, at_maximum: number, unfinished_shards?: number[] }>}
 */
export const extendHolds = (id, until) => post(`${salePath(id)}/extend-holds`, { expires_at: new Date(until) }, SLOW);

// Buyers

/** @param {Query} page @returns {Promise<{ buyers: string[], next?: string }>} */
export const listBlocked = (page) => get("buyers/blocked", page);

/** @param {string} buyer @param {"block" | "unblock"} step */
export const stepBuyer = (buyer, step) => post(`buyers/${step}`, { buyer });

/** @param {string} buyer */
export const resetAccount = (buyer) => post("accounts/reset", { buyer });

// The cluster

/** @returns {Promise<Cluster>} */
export const readCluster = () => get("cluster");

/** @returns {Promise<Finding[]>} */
export const readFindings = async () => (await get("doctor")).findings;

/** @returns {Promise<Webhook[]>} */
export const listWebhooks = async () => (await get("webhooks")).webhooks;
