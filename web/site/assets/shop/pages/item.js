// `/item?sale=SALE&sku=SKU`: one item, and the way to buy it.

import { h } from "../../shared/dom.js";
import { readSale } from "../api.js";
import { parameter, saleLink } from "../links.js";
import { startPage } from "../page.js";
import { Purchase } from "../purchase/flow.js";
import { purchasePanel, signedOutPanel } from "../purchase/panel.js";
import { backLink } from "../views/frame.js";
import { picture, price, stock } from "../views/item.js";
import { deadEnd } from "../views/messages.js";
import { saleTiming } from "../views/time.js";

/** @typedef {import("../api.js").Sale} Sale */
/** @typedef {(sale: Sale, item: import("../api.js").Item) => Node | null} Panel */

const saleId = parameter("sale");
const sku = parameter("sku");

startPage(async (page) => {
  if (!saleId || !sku) return page.show(() => deadEnd("item_not_found"));

  /** @type {Panel} The item is shown without waiting to learn who the buyer is. */
  let panel = () => null;
  /** @type {Purchase | undefined} */
  let following;
  async function load() {
    const sale = await readSale(saleId, { sku }, page.signal);
    following?.follow(sale);
    return sale;
  }
  page.watch({ load, view: (sale) => itemPage(sale, panel), everyMs: 2000 });

  const [{ buyer }] = await Promise.all([page.session, page.clockIsSet]);
  if (buyer) {
    const purchase = new Purchase({ saleId, sku, buyer }, page);
    panel = (sale, item) => purchasePanel(purchase, sale, item);
    following = purchase;
    purchase.resume();
  } else {
    panel = signedOutPanel;
  }
  page.redraw();
});

/**
 * @param {Sale} sale
 * @param {Panel} panel
 */
function itemPage(sale, panel) {
  const [item] = sale.items;
  if (!item) return deadEnd("item_not_found");
  return [
    backLink(saleLink(sale.id), sale.name),
    h(
      "div",
      { class: "item" },
      picture(item.image_url),
      h(
        "div",
        { class: "item-details" },
        saleTiming(sale),
        h("h1", {}, item.name),
        price(sale, item),
        stock(sale, item),
        panel(sale, item),
        item.description && h("p", { class: "description muted" }, item.description),
      ),
    ),
  ];
}
