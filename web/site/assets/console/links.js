// The console's own addresses. `routes.js` reads them back.

import { withQuery } from "../shared/http.js";

/** @typedef {"live" | "items" | "orders" | "holds" | "audit" | "terms"} SaleTab */

export const links = {
  sales: "#/sales",
  orders: "#/orders",
  buyers: "#/buyers",
  cluster: "#/cluster",
  /** @param {string} [follows] The round before it. */
  newSale: (follows) => withQuery("#/new", { follows }),
  /** @param {string} id @param {SaleTab} [tab] */
  sale: (id, tab = "live") => `#/sales/${encodeURIComponent(id)}/${tab}`,
  /** @param {string} id @param {{ buyer?: string, status?: string }} filter */
  saleOrders: (id, filter) => withQuery(`#/sales/${encodeURIComponent(id)}/orders`, filter),
  /** @param {string} id */
  order: (id) => `#/orders/${encodeURIComponent(id)}`,
};

/**
 * Goes to `link`, or draws it afresh if that is where we are.
 *
 * @param {string} link
 */
export function navigate(link) {
  if (location.hash === link) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = link;
}
