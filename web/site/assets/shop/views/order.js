// The parts of an order that several pages show.

import { h } from "../../shared/dom.js";
import { secondsUntil } from "../clock.js";
import { signInOffer } from "../sign-in.js";
import { t } from "../text.js";
import { picture, priceText } from "./item.js";
import { wholePageMessage } from "./messages.js";

/** @typedef {import("../api.js").Order} Order */

const STATUS_TONES = { held: "warn", confirmed: "good", expired: "", cancelled: "", refunded: "info" };

/**
 * The order's `status` as of now, so that nobody is sent to pay for a hold that has just run out.
 *
 * @param {Order} order
 */
export function orderStatus({ status, expires_at }) {
  return status === "held" && expires_at && secondsUntil(expires_at) === 0 ? "expired" : status;
}

/** @param {Order} order */
export function orderBadge(order) {
  const status = orderStatus(order);
  return h("span", { class: `badge ${STATUS_TONES[status]}` }, t(`order.${status}`));
}

/**
 * @param {Order} order
 * @param {import("../api.js").Item[]} [pictured] Items to take pictures from, since an order keeps none.
 */
export function orderLines({ items, total, currency }, pictured) {
  const lines = items.map(({ sku, name, quantity, price }) =>
    h(
      "li",
      {},
      pictured && picture(pictured.find((item) => item.sku === sku)?.image_url),
      h("span", { class: "item-name" }, name),
      h("span", { class: "muted" }, `${priceText(price, currency)} × ${quantity}`),
    ),
  );
  return [
    h("ul", { class: "order-lines" }, lines),
    h("p", { class: "order-total" }, t("order.total"), h("strong", {}, priceText(total, currency))),
  ];
}

/**
 * Resolves to the buyer. If there is none, it shows the way to sign in, which starts the page over.
 *
 * @param {import("../page.js").Page} page
 */
export async function buyerOrSignIn(page) {
  const { buyer } = await page.session;
  if (!buyer) page.show(() => wholePageMessage(t("orders.title"), t("orders.signIn"), signInOffer("account.signIn")));
  return buyer;
}
