/** @import { Audit, ItemAudit } from "../types.js" */
/** @import { Column } from "../ui/table.js" */
import { fill, h } from "../../shared/dom.js";
import { audit } from "../api.js";
import { count, sum, timeOfDay } from "../format.js";
import { t } from "../text/index.js";
import { button } from "../ui/button.js";
import { searchableTable } from "../ui/item-search.js";
import { badge, facts, panel } from "../ui/parts.js";

const FIGURES = /** @type {const} */ (["stock", "available", "held", "sold", "in_transit"]);

/**
 * It reads every order, so it runs only when asked to.
 *
 * @param {string} id
 */
export function auditTab(id) {
  const result = h("div", { class: "stack" });
  async function run() {
    fill(result);
    fill(result, report(await audit(id)));
  }
  return panel(
    { title: t("tab.audit"), about: t("audit.about"), aside: button(t("audit.run"), run, "primary") },
    result,
  );
}

/** @param {ItemAudit} item */
const addsUp = (item) => item.available + item.held + item.sold + item.in_transit === item.stock;

/** @param {Audit} audit */
function report({ balanced, feed_pending, items }) {
  const verdict = t(balanced ? "audit.balanced" : "audit.unbalanced", { time: timeOfDay(Date.now()) });
  /** @type {[string, string][]} */
  const totals = FIGURES.map((figure) => [t(`units.${figure}`), count(sum(items.map((item) => item[figure])))]);
  const faultsFirst = [...items.filter((item) => !addsUp(item)), ...items.filter(addsUp)];
  return [
    h("p", { class: `notice ${balanced ? "good" : "bad"}`, role: "alert" }, verdict),
    facts([...totals, [t("audit.feedPending"), count(feed_pending)]]),
    searchableTable(faultsFirst, itemColumns(), 25),
  ];
}

/** @returns {Column<ItemAudit>[]} */
function itemColumns() {
  /** @type {Column<ItemAudit>[]} */
  const figures = FIGURES.map((figure) => ({
    title: t(`units.${figure}`),
    kind: "number",
    cell: (item) => count(item[figure]),
  }));
  /** @param {ItemAudit} item */
  const name = (item) => [h("code", {}, item.sku), !addsUp(item) && badge(t("audit.off"), "bad")];
  return [{ title: t("item.sku"), cell: name }, ...figures];
}
