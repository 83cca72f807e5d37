/** @import { Page } from "./types.js" */
import { clusterPage } from "./cluster/page.js";
import { buyersPage } from "./pages/buyers.js";
import { findOrderPage } from "./pages/find-order.js";
import { newSalePage } from "./pages/new-sale.js";
import { orderPage } from "./pages/order.js";
import { salesPage } from "./pages/sales.js";
import { salePage } from "./sale/page.js";

/**
 * @param {string} hash As `links.js` writes it. Anything else is the list of sales.
 * @param {AbortSignal} signal Aborts when the operator leaves the page.
 * @returns {Page}
 */
export function pageAt(hash, signal) {
  const [path, search] = hash.split("?");
  const [, section, id, tab] = path.split("/").map(decoded);
  const visit = { query: new URLSearchParams(search), signal };
  if (section === "sales" && id) return salePage(id, tab, visit);
  if (section === "new") return newSalePage(visit);
  if (section === "orders") return id ? orderPage(id, visit) : findOrderPage(visit);
  if (section === "buyers") return buyersPage(visit);
  if (section === "cluster") return clusterPage(visit);
  return salesPage(visit);
}

/**
 * An address that was typed or cut short may not decode.
 *
 * @param {string} segment
 */
function decoded(segment) {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}
