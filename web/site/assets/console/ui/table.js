/** @import { Child } from "../../shared/dom.js" */
import { h } from "../../shared/dom.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Child} cell
 * @property {"number" | "wide" | "bar" | "action"} [kind]
 */

/**
 * The first column names the row. On a phone each row becomes a block, whose cells carry their columns' titles.
 *
 * @template Row
 * @param {{ rows: Row[], columns: Column<Row>[], empty?: string, rowClass?: (row: Row) => string }} options
 */
export function table({ rows, columns, empty, rowClass }) {
  if (rows.length === 0) return h("p", { class: "empty" }, empty);
  const titles = columns.map(({ title, kind }) => h("th", { scope: "col", class: kind }, h("span", {}, title)));
  /** @param {Row} row */
  const cells = (row) =>
    columns.map(({ title, cell, kind }, at) =>
      at === 0 ? h("th", { scope: "row" }, cell(row)) : h("td", { class: kind, "data-title": title }, cell(row)),
    );
  const body = rows.map((row) => h("tr", { class: rowClass?.(row) }, cells(row)));
  return h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, body));
}
