/** @import { Page, Sale, Visit } from "../types.js" */
import { h } from "../../shared/dom.js";
import { listSales, readSale } from "../api.js";
import { count, minute } from "../format.js";
import { links, navigate } from "../links.js";
import { t } from "../text/index.js";
import { linkButton } from "../ui/button.js";
import { textField } from "../ui/field.js";
import { form } from "../ui/form.js";
import { kinds } from "../ui/kinds.js";
import { Pager } from "../ui/pager.js";
import { named, pageHeader, panel, statusBadge } from "../ui/parts.js";
import { remote } from "../ui/remote.js";
import { table } from "../ui/table.js";

/** @param {Visit} visit @returns {Page} */
export function salesPage({ signal }) {
  const pager = new Pager(25, () => list.refresh());
  const list = remote({
    load: () => listSales(pager.byCursor),
    draw: ({ sales, next }) => [salesTable(sales), pager.cursorControls(next)],
    everyMs: 5000,
    signal,
  });
  const title = t("nav.sales");
  const content = [
    pageHeader({ title, about: t("sales.about"), actions: linkButton(t("sales.new"), links.newSale(), "primary") }),
    h("div", { class: "card panel" }, list.element),
    panel({ title: t("sales.openById"), about: t("sales.openById.about") }, openByIdForm()),
  ];
  return { title, section: "sales", content };
}

/** @param {Sale[]} sales */
function salesTable(sales) {
  return table({
    rows: sales,
    empty: t("sales.none"),
    columns: [
      { title: t("sale"), cell: ({ id, name }) => named(h("a", { href: links.sale(id) }, name), h("code", {}, id)) },
      { title: t("status"), cell: (sale) => statusBadge(sale.status) },
      { title: t("tab.items"), kind: "number", cell: (sale) => count(sale.item_count) },
      { title: t("term.starts_at"), kind: "wide", cell: ({ starts_at: at }) => (at ? minute(at) : t("sales.atOnce")) },
      { title: t("term.ends_at"), kind: "wide", cell: ({ ends_at: at }) => (at ? minute(at) : t("sales.never")) },
    ],
  });
}

function openByIdForm() {
  const values = { sale: "" };
  const action = async () => navigate(links.sale((await readSale(values.sale, { limit: 0 })).id));
  return form(
    { submit: t("sales.open"), action, look: "", layout: "inline" },
    textField(values, "sale", { label: t("term.id"), kind: kinds.token, attributes: { required: true } }),
  );
}
