// The items of a draft, a page at a time.

/** @import { ItemTerms } from "../types.js" */
/** @import { Kind } from "../ui/kinds.js" */
/** @import { Draft } from "./draft.js" */
import { fill, h } from "../../shared/dom.js";
import { t } from "../text/index.js";
import { button, rowButton } from "../ui/button.js";
import { controlNamed, textField } from "../ui/field.js";
import { matching, searchBox } from "../ui/item-search.js";
import { kinds } from "../ui/kinds.js";
import { morph } from "../ui/morph.js";
import { Pager } from "../ui/pager.js";
import { panel } from "../ui/parts.js";
import { askToImport } from "./import.js";

/** @typedef {keyof ItemTerms | "description" | "image_url"} Property */

/** @param {Draft} draft */
export function itemsEditor({ terms }) {
  const pager = new Pager(10, draw);
  const search = searchBox(pager);
  const rows = h("div", { class: "item-rows" });
  const paging = h("div", { class: "stack" });
  const addButton = button(t("items.add"), add);

  function draw() {
    const found = matching(terms.items, search.value);
    const page = pager.slice(found).map((item) => itemRow(item, terms.items.indexOf(item), remove));
    fill(rows, page.length > 0 ? page : h("p", { class: "empty" }, t("items.noMatch")));
    morph(paging, pager.offsetControls(found.length));
    search.hidden = terms.items.length <= pager.size && !search.value;
  }

  /** @param {number} at */
  function show(at) {
    search.value = "";
    pager.turnToRow(at);
  }

  function add() {
    const at = terms.items.push({}) - 1;
    show(at);
    controlNamed(rows, `items[${at}].sku`)?.focus();
  }

  /** @param {number} at */
  function remove(at) {
    terms.items.splice(at, 1);
    draw();
    addButton.focus({ preventScroll: true });
  }

  function importItems() {
    askToImport(terms, t("import.use"), (items) => {
      terms.items = items;
      show(0);
    });
  }

  /** @param {string} field As the server names it. */
  function reveal(field) {
    const at = field.match(/^items\[(\d+)\]/)?.[1];
    if (at) show(Number(at));
  }

  draw();
  const aside = h("div", { class: "actions" }, button(t("import"), importItems), addButton);
  const about = t(terms.follows ? "section.items.round" : "section.items.about");
  return { element: panel({ title: t("tab.items"), about, aside }, search, rows, paging), reveal };
}

/** @param {ItemTerms} item @param {number} at @param {(at: number) => void} remove */
function itemRow(item, at, remove) {
  /** @param {Property} property @param {Kind} kind */
  const field = (property, kind) =>
    textField(item, property, { label: t(`item.${property}`), name: `items[${at}].${property}`, kind });
  const name = t("items.numbered", { number: at + 1 });
  return h(
    "fieldset",
    { class: "item-row", "aria-label": name },
    h(
      "div",
      { class: "item-fields" },
      field("sku", kinds.name),
      field("name", kinds.text),
      field("price", kinds.price),
      field("list_price", kinds.price),
      field("stock", kinds.count),
      field("per_buyer", kinds.limit),
    ),
    h(
      "details",
      {},
      h("summary", {}, t("items.presentation")),
      h("div", { class: "fields" }, field("description", kinds.paragraphs), field("image_url", kinds.token)),
    ),
    rowButton(t("items.remove"), name, () => remove(at)),
  );
}
