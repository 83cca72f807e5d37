// `/orders`: the buyer's orders in every sale, newest first.

import { h } from "../../shared/dom.js";
import { Problem } from "../../shared/http.js";
import { formatTime } from "../../shared/i18n.js";
import { listOrders, listSales } from "../api.js";
import { orderLink } from "../links.js";
import { startPage } from "../page.js";
import { displayName } from "../session.js";
import { t } from "../text.js";
import { focusHeading } from "../views/controls.js";
import { priceText } from "../views/item.js";
import { browseLink, notice, wholePageMessage } from "../views/messages.js";
import { buyerOrSignIn, orderBadge, orderStatus } from "../views/order.js";
import { countdown } from "../views/time.js";

/** @typedef {{ order: import("../api.js").Order, saleName: string }} Row */
/** @typedef {{ rows: Row[], complete: boolean }} History */

const CALLS_AT_ONCE = 4;

startPage(async (page) => {
  const buyer = await buyerOrSignIn(page);
  if (!buyer) return;
  page.watch({
    load: () => loadHistory(page.signal),
    view: (history) => ordersPage(history, buyer),
    everyMs: 15_000,
    isFinal: ({ rows, complete }) => complete && rows.every(({ order }) => order.status !== "held"),
  });
});

/**
 * The API lists orders by sale. One that can't be read just now doesn't hide the others.
 *
 * @param {AbortSignal} signal
 */
async function loadHistory(signal) {
  const unread = (await listSales(0, signal)).filter((sale) => sale.callers === "any");
  /** @type {History} */
  const history = { rows: [], complete: true };

  async function readInTurn() {
    for (let sale = unread.pop(); sale; sale = unread.pop()) {
      try {
        for (const order of await listOrders(sale.id, {}, signal)) history.rows.push({ order, saleName: sale.name });
      } catch (error) {
        if (!(error instanceof Problem)) throw error;
        history.complete = false;
      }
    }
  }

  await Promise.all(Array.from({ length: CALLS_AT_ONCE }, readInTurn));
  history.rows.sort((a, b) => b.order.created_at.localeCompare(a.order.created_at));
  return history;
}

/**
 * @param {History} history
 * @param {string} buyer
 */
function ordersPage({ rows, complete }, buyer) {
  if (complete && rows.length === 0) return wholePageMessage(t("orders.title"), t("orders.none"), browseLink());
  return h(
    "div",
    { class: "narrow" },
    focusHeading("h1", t("orders.title")),
    h("p", { class: "muted" }, t("account.signedInAs", { buyer: displayName(buyer) })),
    !complete && notice("warn", t("orders.incomplete")),
    h("ul", { class: "orders" }, rows.map(orderRow)),
  );
}

/** @param {Row} row */
function orderRow({ order, saleName }) {
  const names = order.items.map(({ name, quantity }) => (quantity > 1 ? `${name} × ${quantity}` : name));
  return h(
    "li",
    { "data-key": order.id },
    h(
      "a",
      { class: "order-row card", href: orderLink(order.id) },
      h("span", { class: "item-name" }, names.join(t("orders.separator"))),
      h("strong", {}, priceText(order.total, order.currency)),
      h("span", { class: "hint" }, `${saleName} · ${formatTime(order.created_at)}`),
      orderBadge(order),
      orderStatus(order) === "held" && order.expires_at && countdown(t("order.heldFor"), order.expires_at),
    ),
  );
}
