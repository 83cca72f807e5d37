// `/order?id=ORDER`: an order, with its hold timer and the ways to pay and to cancel.

import { h } from "../../shared/dom.js";
import { formatTime } from "../../shared/i18n.js";
import { unlessAborted } from "../abort.js";
import { readOrder, readSale } from "../api.js";
import { checkoutLink, itemLink, MY_ORDERS, parameter, saleLink } from "../links.js";
import { startPage } from "../page.js";
import { closeAttempt } from "../purchase/attempt.js";
import { Cancellation } from "../purchase/cancellation.js";
import { statusOf } from "../sales.js";
import { displayName } from "../session.js";
import { refusalText, t } from "../text.js";
import { action, focusHeading } from "../views/controls.js";
import { backLink } from "../views/frame.js";
import { priceText } from "../views/item.js";
import { alerts, browseLink, deadEnd, notice, spinner } from "../views/messages.js";
import { buyerOrSignIn, orderBadge, orderLines, orderStatus } from "../views/order.js";
import { countdown } from "../views/time.js";

/** @typedef {import("../api.js").Order} Order */
/** @typedef {import("../api.js").Sale} Sale */

const orderId = parameter("id");

startPage(async (page) => {
  if (!orderId) return page.show(() => deadEnd("order_not_found"));
  if (!(await buyerOrSignIn(page))) return;
  const cancellation = new Cancellation(orderId, page);
  page.watch({
    async load() {
      const order = await readOrder(orderId, page.signal);
      closeAttempt(order);
      return { order, sale: await readSale(order.sale, { sku: order.items[0].sku }, page.signal) };
    },
    view: ({ order, sale }) => orderPage(cancellation.newest(order), sale, cancellation),
    everyMs: 2000,
    // An expired order can still be confirmed by a late payment.
    isFinal: ({ order }) => order.status !== "held" && order.status !== "expired",
  });
});

/**
 * @param {Order} order
 * @param {Sale} sale
 * @param {Cancellation} cancellation
 */
function orderPage(order, sale, cancellation) {
  const status = orderStatus(order);
  return h(
    "div",
    { class: "narrow" },
    backLink(MY_ORDERS, t("orders.title")),
    h(
      "section",
      { class: "order-state card stack" },
      h(
        "div",
        { class: "order-headline", "aria-live": "polite" },
        orderBadge(order),
        focusHeading("h1", t(`order.${status}.title`)),
        h("p", { class: "muted" }, t(`order.${status}.text`)),
      ),
      status === "held" && order.expires_at && countdown(t("order.heldFor"), order.expires_at),
      alerts(cancellation.problem && notice("bad", refusalText(cancellation.problem.code))),
      h("div", { class: "stack" }, status === "held" ? holdChoices(order, sale, cancellation) : wayOn(order, sale)),
    ),
    h("section", { class: "card stack" }, orderLines(order, sale.items), facts(order, sale)),
  );
}

/**
 * @param {Order} order
 * @param {Sale} sale
 * @param {Cancellation} cancellation
 */
function holdChoices(order, sale, cancellation) {
  if (cancellation.step === "sending") return h("p", { class: "working" }, spinner(), t("order.cancelling"));
  if (cancellation.step === "unasked") {
    return [payLink(order, sale), action("order.cancel", "quiet", () => cancellation.goTo("asked"))];
  }
  return [
    h("p", { class: "notice warn", tabindex: -1, "data-focus": true }, t("order.cancel.sure")),
    action("order.cancel.yes", "danger", () => unlessAborted(cancellation.send())),
    action("order.cancel.no", "", () => cancellation.goTo("unasked")),
  ];
}

/**
 * @param {Order} order
 * @param {Sale} sale
 */
function payLink({ id, total, currency }, { checkout_url }) {
  if (!checkout_url) return notice("info", t("order.noCheckout"));
  const label = total ? t("order.pay", { total: priceText(total, currency) }) : t("order.complete");
  return h("a", { class: "button action primary", href: checkoutLink(checkout_url, id) }, label);
}

/**
 * @param {Order} order
 * @param {Sale} sale
 */
function wayOn(order, sale) {
  const [item] = sale.items;
  const wasPaid = order.status === "confirmed" || order.status === "refunded";
  if (wasPaid || !item || statusOf(sale) === "ended") return browseLink();
  return h("a", { class: "button action", href: itemLink(sale.id, item.sku) }, t("order.again"));
}

/**
 * @param {Order} order
 * @param {Sale} sale
 */
function facts(order, sale) {
  const rows = [
    [t("order.number"), h("code", {}, order.id)],
    [t("order.sale"), h("a", { href: saleLink(sale.id) }, sale.name)],
    [t("order.buyer"), displayName(order.buyer)],
    [t("order.placed"), formatTime(order.created_at)],
  ];
  return h(
    "dl",
    { class: "facts" },
    rows.map(([term, value]) => [h("dt", { class: "muted" }, term), h("dd", {}, value)]),
  );
}
