// Items from a spreadsheet: the server reads the file, and nothing changes until the operator has seen the result.

/** @import { ItemTerms, Terms } from "../types.js" */
/** @import { Column } from "../ui/table.js" */
/** @import { Compared } from "./merge.js" */
import { fill, h } from "../../shared/dom.js";
import { Problem } from "../../shared/http.js";
import { readSheet } from "../api.js";
import { count, limit, money } from "../format.js";
import { t } from "../text/index.js";
import { ask } from "../ui/dialog.js";
import { checkField, fileField } from "../ui/field.js";
import { searchableTable } from "../ui/item-search.js";
import { badge, named } from "../ui/parts.js";
import { explain, invalid, sentence } from "../ui/problem.js";
import { merge } from "./merge.js";

const CHANGE_TONES = /** @type {const} */ ({ added: "good", changed: "warn", same: "" });

/**
 * @param {Terms} terms
 * @param {string} submit
 * @param {(items: ItemTerms[]) => unknown} apply Gets all the items that the sale should have.
 */
export function askToImport(terms, submit, apply) {
  /** @type {{ file?: File, dropMissing?: boolean }} */
  const values = {};
  /** @type {ReturnType<typeof merge> | undefined} */
  let merged;
  const preview = h("div", { class: "stack" });

  async function read() {
    const { file } = values;
    merged = undefined;
    values.dropMissing = false;
    fill(preview, file && h("p", { class: "loading" }, t("loading")));
    if (!file) return;
    const sheet = await readSheet(file, terms.currency).catch(asProblem);
    if (file !== values.file) return;
    if (sheet instanceof Problem) return fill(preview, remarks("bad", t("import.faults"), faultsIn(sheet)));
    merged = merge(terms.items, sheet.items);
    fill(
      preview,
      h("p", { role: "status" }, h("strong", {}, tally(merged.compared))),
      sheet.notes.length > 0 && remarks("warn", t("import.notes"), sheet.notes),
      searchableTable(merged.compared, previewColumns(terms.currency), 5),
      merged.missing > 0 && checkField(values, "dropMissing", { label: t("import.drop", { count: merged.missing }) }),
    );
  }

  function action() {
    if (!merged) throw invalid("file", t("import.noFile"));
    return apply(merged.items(values.dropMissing === true));
  }

  const file = { label: t("import.file"), hint: t("import.hint"), attributes: { accept: ".csv,.tsv,.txt,.xlsx" } };
  ask(
    { title: t("import"), submit, action, wide: true },
    fileField(values, "file", { ...file, onEdit: read }),
    preview,
  );
}

/** @param {unknown} error */
function asProblem(error) {
  if (error instanceof Problem) return error;
  throw error;
}

/**
 * A list of faults comes indented, under a line that only introduces it.
 *
 * @param {Problem} problem
 */
function faultsIn(problem) {
  const [introduction, ...faults] = explain(problem).split("\n  ");
  return faults.length > 0 ? faults : [introduction];
}

/** @param {Compared[]} items */
function tally(items) {
  /** @param {Compared["change"]} wanted */
  const countOf = (wanted) => items.filter(({ change }) => change === wanted).length;
  return t("import.tally", { added: countOf("added"), changed: countOf("changed"), same: countOf("same") });
}

/** @param {"warn" | "bad"} tone @param {string} title @param {string[]} lines */
function remarks(tone, title, lines) {
  const list = h(
    "ul",
    {},
    lines.map((line) => h("li", {}, sentence(line))),
  );
  return h("div", { class: `notice remarks ${tone}`, role: "alert" }, h("strong", {}, title), list);
}

/** @param {string | undefined} currency @returns {Column<Compared>[]} */
function previewColumns(currency) {
  /** @param {(item: ItemTerms) => string | undefined} show @returns {(item: Compared) => string} */
  const changing = (show) => (item) => [...new Set([item.before ?? item, item].map(show))].join(" → ");
  return [
    {
      title: t("item"),
      cell: (item) => named(changing(({ name, sku }) => name ?? sku)(item), h("code", {}, item.sku)),
    },
    { title: t("item.price"), kind: "number", cell: changing((item) => money(item.price, currency)) },
    { title: t("item.list_price"), kind: "number", cell: changing((item) => money(item.list_price, currency)) },
    { title: t("item.stock"), kind: "number", cell: changing((item) => count(item.stock)) },
    { title: t("item.per_buyer"), kind: "number", cell: changing((item) => limit(item.per_buyer)) },
    { title: t("import.change"), cell: ({ change }) => badge(t(`import.${change}`), CHANGE_TONES[change]) },
  ];
}
