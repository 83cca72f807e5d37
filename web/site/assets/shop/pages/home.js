// `/`: every sale, by whether it is open, upcoming or ended.

import { h } from "../../shared/dom.js";
import { listSales } from "../api.js";
import { saleLink } from "../links.js";
import { startPage } from "../page.js";
import { roundOf, statusOf } from "../sales.js";
import { shopName } from "../session.js";
import { t } from "../text.js";
import { focusHeading } from "../views/controls.js";
import { itemGrid } from "../views/item.js";
import { wholePageMessage } from "../views/messages.js";
import { saleTiming } from "../views/time.js";

/** @typedef {import("../api.js").Sale} Sale */

/** With the link to the rest, they fill a row. */
const ITEMS_EACH = 3;

/** Each group's sales are in the order of `rank`: what happens soonest, or happened last, comes first. */
const GROUPS = /** @type {const} */ ([
  { name: "open", statuses: ["open", "paused"], rank: (/** @type {Sale} */ sale) => timeOf(sale.ends_at) },
  { name: "upcoming", statuses: ["upcoming"], rank: (/** @type {Sale} */ sale) => timeOf(sale.starts_at) },
  { name: "ended", statuses: ["ended"], rank: (/** @type {Sale} */ sale) => -timeOf(sale.ends_at) },
]);

startPage((page) => page.watch({ load: () => listSales(ITEMS_EACH, page.signal), view: home, everyMs: 5000 }));

/** @param {Sale[]} sales */
function home(sales) {
  if (sales.length === 0) return wholePageMessage(t("home.empty"), t("home.empty.text"));
  return [
    focusHeading("h1", shopName(), { class: "visually-hidden" }),
    ...GROUPS.map((group) => groupSection(group, sales)),
  ];
}

/**
 * @param {typeof GROUPS[number]} group
 * @param {Sale[]} sales
 */
function groupSection({ name, statuses, rank }, sales) {
  const members = sales.filter((sale) => statuses.some((status) => status === statusOf(sale)));
  if (members.length === 0) return null;
  members.sort((a, b) => rank(a) - rank(b));
  return h(
    "section",
    { class: `sale-group ${name}`, "aria-labelledby": name },
    h("h2", { id: name }, t(`home.${name}`)),
    members.map((sale) => saleSummary(sale, roundOf(sale, sales))),
  );
}

/**
 * @param {Sale} sale
 * @param {number | null} round
 */
function saleSummary(sale, round) {
  const href = saleLink(sale.id);
  const seeAll = h("a", { class: "see-all", href }, t("home.seeAll", { count: sale.item_count }));
  return h(
    "article",
    { class: "sale", "data-key": sale.id },
    h(
      "div",
      { class: "sale-heading" },
      h("h3", {}, h("a", { href }, sale.name), round && h("span", { class: "badge" }, t("sale.round", { round }))),
      saleTiming(sale),
    ),
    statusOf(sale) !== "ended" && itemGrid(sale, sale.item_count > sale.items.length ? seeAll : undefined),
  );
}

/** @param {string | null} time None means never. */
function timeOf(time) {
  return time ? Date.parse(time) : Number.MAX_SAFE_INTEGER;
}
