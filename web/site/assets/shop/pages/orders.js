// `/orders`: the buyer's orders in every sale, newest first.

import { h } from "../../shared/dom.js";
import { Problem } from "../../shared/http.js";
import { formatTime } from "../../shared/i18n.js";
import { partOf } from "../abort.js";
import { listOrders, listSales } from "../api.js";
import { now } from "../clock.js";
import { orderLink } from "../links.js";
import { startPage } from "../page.js";
import { displayName } from "../session.js";
import { t } from "../text.js";
import { action, focusHeading } from "../views/controls.js";
import { priceText } from "../views/item.js";
import { browseLink, notice, wholePageMessage } from "../views/messages.js";
import { buyerOrSignIn, orderBadge, orderStatus } from "../views/order.js";
import { countdown } from "../views/time.js";

/** @typedef {{ order: import("../api.js").Order, saleName: string }} Row */
/** @typedef {{ rows: Row[], complete: boolean, hasOlder: boolean }} History */

const CALLS_AT_ONCE = 4;
/** The orders of a sale that has ended may have to be read from disk, which a crowd must not do unasked. */
const RECENT_SECONDS = 3600;

startPage(async (page) => {
  const [buyer] = await Promise.all([buyerOrSignIn(page), page.clockIsSet]);
  if (!buyer) return;
  /** @type {Map<string, Row[]>} Those of ended sales, once none is held. */
  const settled = new Map();
  let watching = partOf(page.signal);

  const watch = (withOlder = false) => {
    watching.abort();
    watching = partOf(page.signal);
    const { signal } = watching;
    page.watch({
      load: () => loadHistory(withOlder, settled, signal),
      view: (history) => ordersPage(history, buyer, () => watch(true)),
      everyMs: 15_000,
      isFinal: ({ rows, complete }) => complete && !rows.some(isHeld),
      signal,
    });
  };
  watch();
});

/** @param {Row} row */
function isHeld({ order }) {
  return order.status === "held";
}

/** @param {import("../api.js").Sale} sale */
function isRecent({ ends_at, max_hold_seconds }) {
  return !ends_at || now() < Date.parse(ends_at) + Math.max(max_hold_seconds, RECENT_SECONDS) * 1000;
}

/**
 * The API lists orders by sale. One that can't be read just now doesn't hide the others.
 *
 * @param {boolean} withOlder
 * @param {Map<string, Row[]>} settled
 * @param {AbortSignal} signal
 */
async function loadHistory(withOlder, settled, signal) {
  const sales = (await listSales(0, signal)).filter((sale) => sale.callers === "any");
  const unread = sales.filter((sale) => withOlder || isRecent(sale));
  /** @type {History} */
  const history = { rows: [], complete: true, hasOlder: unread.length < sales.length };

  async function readInTurn() {
    for (let sale = unread.pop(); sale; sale = unread.pop()) {
      const { id, name: saleName, status } = sale;
      try {
        const rows = settled.get(id) ?? (await listOrders(id, {}, signal)).map((order) => ({ order, saleName }));
        if (status === "ended" && !rows.some(isHeld)) settled.set(id, rows);
        history.rows.push(...rows);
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
 * @param {() => void} showOlder
 */
function ordersPage({ rows, complete, hasOlder }, buyer, showOlder) {
  const older = hasOlder && action("orders.older", "", showOlder);
  if (complete && rows.length === 0) {
    return wholePageMessage(t("orders.title"), t(older ? "orders.noneNow" : "orders.none"), older || browseLink());
  }
  return h(
    "div",
    { class: "narrow" },
    focusHeading("h1", t("orders.title")),
    h("p", { class: "muted" }, t("account.signedInAs", { buyer: displayName(buyer) })),
    !complete && notice("warn", t("orders.incomplete")),
    h("ul", { class: "orders" }, rows.map(orderRow)),
    older,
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
