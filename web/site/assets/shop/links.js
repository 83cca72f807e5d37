// The storefront's addresses.

import { withQuery } from "../shared/http.js";

export const HOME = "/";
export const MY_ORDERS = "/orders";

/**
 * @param {string} id
 * @param {{ search?: string, page?: number }} [listing]
 */
export function saleLink(id, { search, page } = {}) {
  return withQuery("/sale", { id, search, page: page === 1 ? null : page });
}

/**
 * @param {string} sale
 * @param {string} sku
 */
export function itemLink(sale, sku) {
  return withQuery("/item", { sale, sku });
}

/** @param {string} id */
export function orderLink(id) {
  return withQuery("/order", { id });
}

/**
 * @param {string} checkoutUrl
 * @param {string} orderId
 */
export function checkoutLink(checkoutUrl, orderId) {
  return withParameter(checkoutUrl, "order", orderId);
}

/** @param {string} signInUrl */
export function shopSignInLink(signInUrl) {
  return withParameter(signInUrl, "return_to", location.origin + location.pathname + location.search);
}

/**
 * A parameter of this page's address, or "" if it has none.
 *
 * @param {string} name
 */
export function parameter(name) {
  return new URLSearchParams(location.search).get(name) ?? "";
}

/**
 * @param {string} address May have a query and a fragment of its own.
 * @param {string} name
 * @param {string} value
 */
function withParameter(address, name, value) {
  const url = new URL(address, location.origin);
  url.searchParams.set(name, value);
  return url.href;
}
