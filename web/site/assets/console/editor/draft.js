// Terms that are being edited. They outlive their form, so that a look at another tab or language loses nothing.

/** @import { Terms, TermsVersion } from "../types.js" */

export class Draft {
  #untouched;

  /**
   * @param {Terms} terms
   * @param {string} [id]
   * @param {TermsVersion} [base] What the sale was when the edit began. A new sale has none.
   */
  constructor(terms, id = "", base = undefined) {
    this.terms = structuredClone(terms);
    this.id = id;
    this.base = base;
    this.#untouched = this.#snapshot();
  }

  get edited() {
    return this.#snapshot() !== this.#untouched;
  }

  /** The SKUs that saving would take off sale. */
  get droppedSkus() {
    const kept = new Set(this.terms.items.map(({ sku }) => sku));
    return (this.base?.terms.items ?? []).map(({ sku }) => sku).filter((sku) => !kept.has(sku));
  }

  #snapshot() {
    return JSON.stringify([this.id, this.terms]);
  }
}

/**
 * By the address of their form.
 *
 * @type {Map<string, Draft>}
 */
export const drafts = new Map();

addEventListener("beforeunload", (event) => {
  if ([...drafts.values()].some((draft) => draft.edited)) event.preventDefault();
});
