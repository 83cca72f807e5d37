// Finding a few items among thousands.

/** @import { Column } from "./table.js" */
import { h } from "../../shared/dom.js";
import { t } from "../text/index.js";
import { morph } from "./morph.js";
import { Pager } from "./pager.js";
import { table } from "./table.js";

/** @typedef {{ sku?: string, name?: string }} Searchable */

/** @param {Pager} pager It turns back to the start as the search changes. */
export function searchBox(pager) {
  return h("input", {
    type: "search",
    class: "search",
    placeholder: t("items.search"),
    "aria-label": t("items.search"),
    oninput: () => pager.turnToRow(0),
    // Enter would submit the form around it.
    onkeydown: (event) => event.key === "Enter" && event.preventDefault(),
  });
}

/**
 * Matches as the API's `search` does.
 *
 * @template {Searchable} Item
 * @param {Item[]} items
 * @param {string} text
 */
export function matching(items, text) {
  const wanted = text.toLowerCase();
  return items.filter(({ sku = "", name = "" }) => [sku, name].some((each) => each.toLowerCase().includes(wanted)));
}

/**
 * A table of items that are all in memory, with one page of them in the document.
 *
 * @template {Searchable} Item
 * @param {Item[]} items
 * @param {Column<Item>[]} columns
 * @param {number} pageSize
 */
export function searchableTable(items, columns, pageSize) {
  const pager = new Pager(pageSize, draw);
  const search = searchBox(pager);
  const results = h("div", { class: "stack" });
  function draw() {
    const found = matching(items, search.value);
    const page = table({ rows: pager.slice(found), columns, empty: t("items.noMatch") });
    morph(results, page, pager.offsetControls(found.length));
  }
  draw();
  return h("div", { class: "stack" }, items.length > pageSize && search, results);
}
