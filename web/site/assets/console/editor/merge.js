/** @import { ItemTerms } from "../types.js" */

/** @typedef {ItemTerms & { change: "added" | "changed" | "same", before?: ItemTerms }} Compared */

/**
 * Lays a sheet's items over a sale's, by SKU. What the sheet has no cell for, such as a picture, is kept.
 *
 * @param {ItemTerms[]} current
 * @param {ItemTerms[]} imported
 */
export function merge(current, imported) {
  // A form may have a row that is still blank.
  const before = new Map(current.filter(({ sku }) => sku).map((item) => [item.sku, item]));
  const after = new Map(imported.map((item) => [item.sku, { ...before.get(item.sku), ...item }]));
  return {
    compared: [...after.values()].map((item) => compare(item, before.get(item.sku))),
    missing: [...before.keys()].filter((sku) => !after.has(sku)).length,
    /** @param {boolean} dropMissing */
    items: (dropMissing) => [...(dropMissing ? after : new Map([...before, ...after])).values()],
  };
}

/** @param {ItemTerms} item @param {ItemTerms | undefined} old @returns {Compared} */
function compare(item, old) {
  if (!old) return { ...item, change: "added" };
  return { ...item, change: meaning(item) === meaning(old) ? "same" : "changed", before: old };
}

/**
 * A price of "5" is one of "5.00".
 *
 * @param {ItemTerms} item
 */
function meaning(item) {
  return JSON.stringify({ ...item, price: Number(item.price), list_price: Number(item.list_price) });
}
