import { h } from "../../shared/dom.js";
import { t } from "../text/index.js";
import { button } from "./button.js";

/** Which page of a list is on show, whether the list goes by offset or by the API's `next`. */
export class Pager {
  #page = 0;
  /** Turning counts from here, so that a double click can't skip to a page whose cursor is not yet known. */
  #drawnPage = 0;
  /** @type {(string | undefined)[]} */
  #cursors = [];
  #redraw;

  /** @param {number} size @param {() => void} redraw */
  constructor(size, redraw) {
    this.size = size;
    this.#redraw = redraw;
  }

  get byOffset() {
    return { offset: this.#page * this.size, limit: this.size };
  }

  get byCursor() {
    return { after: this.#cursors[this.#page], limit: this.size };
  }

  /** @template Row @param {Row[]} rows All of the list, which may have shrunk. */
  slice(rows) {
    this.#page = Math.min(this.#page, this.#pageOf(rows.length - 1));
    const { offset, limit } = this.byOffset;
    return rows.slice(offset, offset + limit);
  }

  /** @param {number} row */
  turnToRow(row) {
    this.#page = this.#pageOf(row);
    this.#redraw();
  }

  /** @param {number} total */
  offsetControls(total) {
    const { offset, limit } = this.byOffset;
    const last = Math.min(offset + limit, total);
    return this.#controls(t("pager.range", { first: Math.min(offset + 1, last), last, total }), last < total);
  }

  /** @param {string | undefined} next */
  cursorControls(next) {
    this.#cursors[this.#page + 1] = next;
    return this.#controls(t("pager.page", { page: this.#page + 1 }), next !== undefined);
  }

  /** @param {number} row */
  #pageOf(row) {
    return Math.max(0, Math.floor(row / this.size));
  }

  /** @param {string} position @param {boolean} hasMore */
  #controls(position, hasMore) {
    this.#drawnPage = this.#page;
    if (this.#page === 0 && !hasMore) return null;
    const turns = [this.#turn(t("pager.previous"), -1, this.#page > 0), this.#turn(t("pager.next"), 1, hasMore)];
    return h("div", { class: "spread" }, h("p", { class: "hint" }, position), h("div", { class: "actions" }, turns));
  }

  /** @param {string} label @param {number} by @param {boolean} possible */
  #turn(label, by, possible) {
    const element = button(label, () => this.turnToRow((this.#drawnPage + by) * this.size), "small");
    element.setAttribute("aria-disabled", String(!possible));
    return element;
  }
}
