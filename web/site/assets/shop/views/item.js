// An item's picture, price and stock, and the card that has all three.

import { h } from "../../shared/dom.js";
import { formatMoney } from "../../shared/i18n.js";
import { itemLink } from "../links.js";
import { statusOf } from "../sales.js";
import { t } from "../text.js";

/** @typedef {import("../api.js").Sale} Sale */
/** @typedef {import("../api.js").Item} Item */

/** Stock is shown as running low from this share of it down. */
const LOW_SHARE = 0.1;
const NO_PICTURE = "/assets/shop/no-picture.svg";

const brokenPictures = new Set();

/**
 * It has no alternative text, since the item's name is always beside it.
 *
 * @param {string | undefined} url
 */
export function picture(url) {
  const src = url && !brokenPictures.has(url) ? url : NO_PICTURE;
  const onerror = () => brokenPictures.add(src);
  // Being lazy, a drawing that `patch` throws away loads nothing.
  return h("img", { class: "picture", "data-key": src, loading: "lazy", src, alt: "", onerror });
}

/**
 * @param {string | null} amount
 * @param {string | null} currency
 */
export function priceText(amount, currency) {
  return amount && currency ? formatMoney(amount, currency) : t("item.free");
}

/**
 * @param {Sale} sale
 * @param {Item} item
 */
export function price({ currency }, { price, list_price }) {
  const saved = percentSaved(Number(price), Number(list_price));
  const listLabel = h("span", { class: "visually-hidden" }, `${t("item.listPrice")} `);
  return h(
    "p",
    { class: "price" },
    h("strong", {}, priceText(price, currency)),
    Number(list_price) > Number(price) && h("s", { class: "muted" }, listLabel, priceText(list_price, currency)),
    saved > 0 && h("span", { class: "badge saving" }, t("item.saving", { percent: saved })),
  );
}

/**
 * Says only what is known: a sale may hide its counts, and an outage may keep them from being added up.
 *
 * @param {Sale} sale
 * @param {Item} item
 */
export function stock(sale, { available, in_stock, stock = 0, carried = 0 }) {
  const status = statusOf(sale);
  // A later round has no units until the one before it hands them on.
  if (status === "ended" || in_stock === null || (status === "upcoming" && !in_stock)) return null;
  if (!in_stock) return h("p", { class: "stock" }, t("item.noneLeft"));
  if (!available) return h("p", { class: "stock" }, t("item.inStock"));
  const total = stock + carried;
  const low = available <= total * LOW_SHARE;
  return h(
    "p",
    { class: low ? "stock low" : "stock" },
    h("progress", { value: available, max: total, "aria-hidden": true }),
    t(low ? "item.fewLeft" : "item.left", { count: available }),
  );
}

/**
 * @param {Sale} sale
 * @param {Node} [lastTile]
 */
export function itemGrid(sale, lastTile) {
  const cards = sale.items.map((item) => h("li", { "data-key": item.sku }, itemCard(sale, item)));
  return h("ul", { class: "items" }, cards, lastTile && h("li", {}, lastTile));
}

/**
 * @param {Sale} sale
 * @param {Item} item
 */
function itemCard(sale, item) {
  return h(
    "a",
    { class: "item-card card", href: itemLink(sale.id, item.sku) },
    picture(item.image_url),
    h("div", {}, h("p", { class: "item-name" }, item.name), price(sale, item), stock(sale, item)),
  );
}

/**
 * Rounded down, so that it never promises too much. The small addition makes up for floats that fall just short.
 *
 * @param {number} price
 * @param {number} listPrice
 */
function percentSaved(price, listPrice) {
  return listPrice > price ? Math.floor((1 - price / listPrice) * 100 + 1e-9) : 0;
}
