// The box on an item's page in which the buyer goes from signing in to ordering.

import { h } from "../../shared/dom.js";
import { MY_ORDERS, orderLink } from "../links.js";
import { statusOf } from "../sales.js";
import { signInOffer } from "../sign-in.js";
import { refusalText, t } from "../text.js";
import { alerts, browseLink, notice } from "../views/messages.js";
import { limitHint, offer } from "./offer.js";
import { checking, ordering, queue, sum } from "./steps.js";

/** @typedef {import("../api.js").Sale} Sale */
/** @typedef {import("../api.js").Item} Item */
/** @typedef {import("./flow.js").Purchase} Purchase */

/**
 * @param {Sale} sale
 * @param {Item} item
 */
export function signedOutPanel(sale, item) {
  return panel(notOnSale(sale) ?? [signInOffer("buy.signIn"), limitHint(sale, item)]);
}

/**
 * @param {Purchase} purchase
 * @param {Sale} sale
 * @param {Item} item
 */
export function purchasePanel(purchase, sale, item) {
  return panel(
    // The key makes each step a new element, which sends the focus to its heading.
    h("div", { class: "stack", "data-key": purchase.step.name }, currentStep(purchase, sale, item)),
    alerts(currentNotice(purchase)),
    h("p", { class: "visually-hidden", role: "status" }, announcement(purchase, sale)),
  );
}

/** @param {...import("../../shared/dom.js").Child} children */
function panel(...children) {
  return h("section", { class: "purchase card stack", "aria-label": t("buy.label") }, ...children);
}

/**
 * @param {Purchase} purchase
 * @param {Sale} sale
 * @param {Item} item
 */
function currentStep(purchase, sale, item) {
  const { step } = purchase;
  const leave = () => purchase.leave();
  switch (step.name) {
    case "offer":
      if (purchase.keepsTurn) return h("p", { class: "muted" }, t("queue.paused"));
      return notOnSale(sale) ?? offer(purchase, sale, item);
    case "checking":
      return checking(leave);
    case "sum":
      return sum(step, leave);
    case "queue":
      return queue(step, sale, leave);
    case "ordering":
      return ordering();
  }
}

/** @param {Sale} sale */
function notOnSale(sale) {
  if (statusOf(sale) === "ended") return [h("p", { class: "muted" }, t("buy.ended")), browseLink()];
  return sale.callers === "server" ? h("p", { class: "muted" }, t("buy.elsewhere")) : null;
}

/** @param {Purchase} purchase */
function currentNotice({ problem, step, entry, wasAdmitted, keepsTurn, unpaidOrder }) {
  if (problem?.transient) return notice("warn", `${refusalText(problem.code)} ${t("buy.retrying")}`);
  if (problem) return refusal(problem);
  if (step.name !== "offer" || keepsTurn) return null;
  if (unpaidOrder) return notice("info", t("buy.unpaid"), linkToOrder(unpaidOrder));
  return wasAdmitted && !entry.pass && notice("warn", refusalText("pass_required"));
}

/** @param {import("../../shared/http.js").Problem} problem */
function refusal({ code, body }) {
  if (code === "not_enough" && body.available) return notice("bad", t("buy.onlyLeft", { count: body.available }));
  /** @type {import("../api.js").Order | undefined} */
  const unpaid = body.orders?.find((/** @type {{ status: string }} */ order) => order.status === "held");
  if (unpaid) return notice("bad", refusalText(code), linkToOrder(unpaid));
  const hasOrders = code === "key_reused" || body.orders?.length > 0;
  return notice("bad", refusalText(code), hasOrders ? { href: MY_ORDERS, label: t("orders.title") } : undefined);
}

/** @param {import("../api.js").Order} order */
function linkToOrder({ id }) {
  return { href: orderLink(id), label: t("buy.viewOrder") };
}

/**
 * What a screen reader hears unasked. The position is rounded to one digit, so it is not read out at every poll.
 *
 * @param {Purchase} purchase
 * @param {Sale} sale
 */
function announcement({ step, entry }, sale) {
  if (step.name === "queue") return t("queue.about", { position: Number(step.position.toPrecision(1)) });
  return entry.pass && sale.entry?.queue ? t("buy.turn") : t(`sale.${statusOf(sale)}`);
}
