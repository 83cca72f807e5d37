// One sale: its header, and a tab for each job.

/** @import { Child } from "../../shared/dom.js" */
/** @import { SaleTab } from "../links.js" */
/** @import { Page, Visit } from "../types.js" */
import { h } from "../../shared/dom.js";
import { termsTab } from "../editor/editor.js";
import { links } from "../links.js";
import { liveTab } from "../live/tab.js";
import { t } from "../text/index.js";
import { auditTab } from "./audit.js";
import { saleHeader } from "./header.js";
import { holdsTab } from "./holds.js";
import { itemsTab } from "./items.js";
import { ordersTab } from "./orders.js";

/** @type {Record<SaleTab, (id: string, visit: Visit) => Child>} */
const TABS = { live: liveTab, items: itemsTab, orders: ordersTab, holds: holdsTab, audit: auditTab, terms: termsTab };
const TAB_NAMES = /** @type {SaleTab[]} */ (Object.keys(TABS));

/**
 * @param {string} id
 * @param {string | undefined} tabName
 * @param {Visit} visit
 * @returns {Page}
 */
export function salePage(id, tabName, visit) {
  const current = TAB_NAMES.find((name) => name === tabName) ?? "live";
  const tabs = TAB_NAMES.map((name) =>
    h("a", { href: links.sale(id, name), "aria-current": name === current ? "page" : null }, t(`tab.${name}`)),
  );
  const content = [
    saleHeader(id, visit.signal),
    h("nav", { class: "tabs", "aria-label": t("sale") }, tabs),
    h("div", { class: "stack" }, TABS[current](id, visit)),
  ];
  return { title: `${id} · ${t(`tab.${current}`)}`, section: "sales", content };
}
