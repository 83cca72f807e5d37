// The step at which the buyer decides: to enter a guarded sale, or how many to buy.

import { h } from "../../shared/dom.js";
import { isGuarded, limitOf, statusOf } from "../sales.js";
import { t } from "../text.js";
import { action, focusHeading, submitAction, whenSubmitted } from "../views/controls.js";
import { countdown } from "../views/time.js";

/** @typedef {import("../api.js").Sale} Sale */
/** @typedef {import("../api.js").Item} Item */
/** @typedef {import("./flow.js").Purchase} Purchase */

/** The API's limit for one line of an order. */
const MOST_UNITS = 1_000_000;

/**
 * @param {Purchase} purchase
 * @param {Sale} sale
 * @param {Item} item
 */
export function offer(purchase, sale, item) {
  const { pass } = purchase.entry;
  const plainHeading = focusHeading("h2", t("buy.label"), { class: "visually-hidden" });
  if (!isGuarded(sale)) return [plainHeading, buyForm(purchase, sale, item)];
  const way = sale.entry?.queue ? "queue" : "check";
  if (!pass) {
    return [
      plainHeading,
      h(
        "p",
        { class: "muted" },
        t(way === "queue" && statusOf(sale) === "upcoming" ? "queue.intro.early" : `${way}.intro`),
      ),
      action(`${way}.begin`, "primary", () => purchase.enter()),
      limitHint(sale, item),
    ];
  }
  return [
    focusHeading("h2", t(way === "queue" ? "buy.turn" : "check.passed"), { class: "admitted", "data-title": true }),
    statusOf(sale) === "open" && countdown(t("buy.within"), pass.expires_at),
    buyForm(purchase, sale, item),
  ];
}

/**
 * @param {Sale} sale
 * @param {Item} item
 */
export function limitHint(sale, item) {
  const count = limitOf(sale, item);
  return Number.isFinite(count) && h("p", { class: "hint limit" }, t("buy.limit", { count }));
}

/**
 * @param {Purchase} purchase
 * @param {Sale} sale
 * @param {Item} item
 */
function buyForm(purchase, sale, item) {
  const needsPass = sale.entry !== null && !isGuarded(sale);
  const onsubmit = whenSubmitted(({ quantity = "1" }) => purchase.buy(Number(quantity), { needsPass }));
  const most = Math.min(limitOf(sale, item), MOST_UNITS);
  const status = statusOf(sale);
  const state = status === "open" && item.in_stock === false ? "noneLeft" : status;
  return h(
    "form",
    { class: "stack", "data-key": `buy ${needsPass}`, onsubmit },
    most > 1 && quantityPicker(purchase.quantity, most),
    submitAction(t(`buy.button.${state}`), state === "open"),
    state === "noneLeft" ? h("p", { class: "hint limit" }, t("buy.mayReturn")) : limitHint(sale, item),
  );
}

/**
 * @param {number} value
 * @param {number} max
 */
function quantityPicker(value, max) {
  const id = "quantity";
  return h(
    "div",
    { class: "quantity" },
    h("label", { for: id }, t("buy.quantity")),
    stepButton("−", t("buy.fewer"), -1),
    h("input", { id, name: id, type: "number", inputmode: "numeric", required: true, min: 1, max, value }),
    stepButton("+", t("buy.more"), 1),
  );
}

/**
 * @param {string} sign
 * @param {string} label
 * @param {number} by
 */
function stepButton(sign, label, by) {
  const onclick = (/** @type {{ target: HTMLButtonElement }} */ { target }) => target.form?.quantity.stepUp(by);
  return h("button", { type: "button", class: "button", "data-key": sign, "aria-label": label, onclick }, sign);
}
