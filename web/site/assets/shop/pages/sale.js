// `/sale?id=SALE&search=TEXT&page=N`: a sale's items. The server searches and pages, so 10,000 are as quick as ten.

import { h } from "../../shared/dom.js";
import { sleep } from "../../shared/poll.js";
import { partOf, unlessAborted } from "../abort.js";
import { readSale } from "../api.js";
import { HOME, parameter, saleLink } from "../links.js";
import { startPage } from "../page.js";
import { t } from "../text.js";
import { focusHeading } from "../views/controls.js";
import { backLink } from "../views/frame.js";
import { itemGrid } from "../views/item.js";
import { deadEnd } from "../views/messages.js";
import { pager } from "../views/pager.js";
import { saleTiming } from "../views/time.js";

/** @typedef {{ search: string, page: number }} Listing */

const PAGE_SIZE = 24;
const TYPING_PAUSE_MS = 200;

const saleId = parameter("id");

startPage((page) => {
  if (!saleId) return page.show(() => deadEnd("sale_not_found"));
  let watching = partOf(page.signal);

  /** @param {Listing} listing */
  function list(listing) {
    const { signal } = watching;
    const whichItems = { search: listing.search, offset: (listing.page - 1) * PAGE_SIZE, limit: PAGE_SIZE };
    const load = () => readSale(saleId, whichItems, signal);
    page.watch({ load, view: (sale) => salePage(sale, listing, searchFor), everyMs: 4000, signal });
  }

  /** @param {string} text */
  async function searchFor(text) {
    watching.abort();
    watching = partOf(page.signal);
    await sleep(TYPING_PAUSE_MS, watching.signal);
    const listing = { search: text.trim(), page: 1 };
    history.replaceState(null, "", saleLink(saleId, listing));
    list(listing);
  }

  list({ search: parameter("search"), page: /^[1-9]\d{0,3}$/.test(parameter("page")) ? Number(parameter("page")) : 1 });
});

/**
 * @param {import("../api.js").Sale} sale
 * @param {Listing} listing
 * @param {(text: string) => Promise<void>} searchFor
 */
function salePage(sale, { search, page }, searchFor) {
  const count = sale.item_count;
  const searchBox = h("input", {
    type: "search",
    value: search,
    maxlength: 80,
    placeholder: t("sale.search"),
    "aria-label": t("sale.search"),
    oninput: (event) => unlessAborted(searchFor(event.target.value)),
  });
  return [
    backLink(HOME, t("site.allSales")),
    h("div", { class: "sale-heading" }, focusHeading("h1", sale.name), saleTiming(sale)),
    h(
      "div",
      { class: "search", role: "search" },
      searchBox,
      h("p", { class: "muted", role: "status" }, t(search ? "sale.matches" : "sale.items", { count })),
    ),
    sale.items.length > 0 ? itemGrid(sale) : h("p", { class: "nothing card muted" }, t("sale.noMatch")),
    pager(page, Math.ceil(count / PAGE_SIZE), (page) => saleLink(sale.id, { search, page })),
  ];
}
