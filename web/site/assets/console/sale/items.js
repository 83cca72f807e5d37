// A sale's items as they sell. Only the page on show is ever read.

/** @import { Item, Sale, Visit } from "../types.js" */
import { h } from "../../shared/dom.js";
import { readSale, readTerms, replaceTerms, setStock } from "../api.js";
import { askToImport } from "../editor/import.js";
import { count, limit, money } from "../format.js";
import { links } from "../links.js";
import { stackedBar } from "../live/charts.js";
import { t } from "../text/index.js";
import { button, linkButton, rowButton } from "../ui/button.js";
import { ask } from "../ui/dialog.js";
import { textField } from "../ui/field.js";
import { searchBox } from "../ui/item-search.js";
import { kinds } from "../ui/kinds.js";
import { Pager } from "../ui/pager.js";
import { named } from "../ui/parts.js";
import { invalid } from "../ui/problem.js";
import { remote } from "../ui/remote.js";
import { table } from "../ui/table.js";
import { announceChange } from "./announce.js";

/** @param {string} id @param {Visit} visit */
export function itemsTab(id, { signal }) {
  const pager = new Pager(25, () => list.refresh());
  const search = searchBox(pager);
  const list = remote({
    load: () => readSale(id, { search: search.value, ...pager.byOffset }),
    draw: (sale, refresh) => [itemsTable(sale, refresh), pager.offsetControls(sale.item_count)],
    everyMs: 2000,
    signal,
  });
  const actions = [
    button(t("import"), () => importInto(id, list.refresh)),
    linkButton(t("items.edit"), links.sale(id, "terms")),
  ];
  const toolbar = h("div", { class: "spread" }, search, h("div", { class: "actions" }, actions));
  return h("div", { class: "card panel" }, toolbar, list.element);
}

/** @param {Item} item */
const onSale = (item) => item.stock + (item.carried ?? 0);

/** @param {Sale} sale @param {() => void} onChange */
function itemsTable({ id, items, currency }, onChange) {
  /** @param {Item} item */
  const restockButton = ({ sku }) => rowButton(t("restock"), sku, () => askToRestock(id, sku, onChange));
  /** @param {Item} item */
  const bar = (item) => stackedBar([{ series: "available", value: item.available ?? 0 }], onSale(item));
  return table({
    rows: items,
    empty: t("items.noMatch"),
    columns: [
      { title: t("item"), cell: (item) => named(item.name, h("code", {}, item.sku)) },
      { title: t("item.price"), kind: "number", cell: (item) => money(item.price, currency) },
      { title: t("item.per_buyer"), kind: "number", cell: (item) => limit(item.per_buyer) },
      { title: t("units.stock"), kind: "number", cell: (item) => named(count(onSale(item)), carriedNote(item)) },
      { title: t("units.available"), kind: "number", cell: (item) => count(item.available) },
      { title: t("items.share"), kind: "bar", cell: bar },
      { title: t("actions"), kind: "action", cell: restockButton },
    ],
  });
}

/** @param {Item} item */
function carriedNote({ carried }) {
  if (!carried) return null;
  return t(carried > 0 ? "items.carriedIn" : "items.carriedOn", { count: Math.abs(carried) });
}

/** @param {string} id @param {string} sku @param {() => void} onDone */
async function askToRestock(id, sku, onDone) {
  // The units are added to this version only, so that two operators who mean the same restock don't make it twice.
  const sale = await readSale(id, { sku });
  const [item] = sale.items;
  if (!item) throw invalid("sku", t("items.gone"));
  /** @type {{ units?: number }} */
  const values = {};
  async function action() {
    const { units = 0 } = values;
    announceChange(await setStock(sale, sku, item.stock + units), t("restock.done", { count: units, name: item.name }));
    onDone();
  }
  ask(
    { title: t("restock.ask", { name: item.name }), submit: t("restock"), action },
    textField(values, "units", {
      label: t("restock.units"),
      hint: t("restock.hint", { stock: onSale(item), available: count(item.available) }),
      name: "items[0].stock",
      kind: kinds.count,
      attributes: { required: true },
    }),
  );
}

/** @param {string} id @param {() => void} onDone */
async function importInto(id, onDone) {
  const base = await readTerms(id);
  askToImport(base.terms, t("import.apply"), async (items) => {
    announceChange(await replaceTerms(id, { ...base.terms, items }, base), t("import.done"));
    onDone();
  });
}
