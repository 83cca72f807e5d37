/** @import { Order, Page, Visit } from "../types.js" */
import { h } from "../../shared/dom.js";
import { readOrder, stepOrder } from "../api.js";
import { count, money, second } from "../format.js";
import { links } from "../links.js";
import { t } from "../text/index.js";
import { button } from "../ui/button.js";
import { ask } from "../ui/dialog.js";
import { checkField, textField } from "../ui/field.js";
import { kinds } from "../ui/kinds.js";
import { facts, named, pageHeader, panel, statusBadge } from "../ui/parts.js";
import { remote } from "../ui/remote.js";
import { table } from "../ui/table.js";
import { toast } from "../ui/toast.js";

/** @typedef {"confirm" | "cancel" | "refund"} Step */

/** @type {Record<Order["status"], Step[]>} */
const STEPS = {
  held: ["confirm", "cancel"],
  expired: ["confirm", "cancel"],
  confirmed: ["refund"],
  cancelled: [],
  refunded: [],
};

/** @param {Step} step */
const lookOf = (step) => (step === "confirm" ? "primary" : "danger");

/** @param {string} id @param {Visit} visit @returns {Page} */
export function orderPage(id, { signal }) {
  const title = t("order.title", { id });
  const view = remote({
    load: () => readOrder(id),
    draw: (order, refresh) => [
      pageHeader({ title, badges: statusBadge(order.status), actions: stepButtons(order, refresh) }),
      details(order),
      lines(order),
      metadata(order),
    ],
    everyMs: 3000,
    signal,
  });
  return { title, section: "orders", content: view.element };
}

/** @param {Order} order @param {() => void} onChange */
function stepButtons({ id, status }, onChange) {
  return STEPS[status].map((step) => button(t(`order.${step}`), () => askToStep(id, step, onChange), lookOf(step)));
}

/** @param {Order} order */
function details({ sale, buyer, total, currency, created_at, expires_at, confirmed_at, reference, channel }) {
  return panel(
    { title: t("order.details") },
    facts([
      [t("sale"), h("a", { href: links.sale(sale) }, sale)],
      [t("buyer"), h("a", { href: links.saleOrders(sale, { buyer }) }, buyer)],
      [t("order.total"), total && money(total, currency)],
      [t("order.created"), second(created_at)],
      [t("order.expires"), expires_at && second(expires_at)],
      [t("order.confirmed"), confirmed_at && second(confirmed_at)],
      [t("order.reference"), reference],
      [t("order.channel"), channel],
    ]),
  );
}

/** @param {Order} order */
function lines({ items, currency }) {
  return panel(
    { title: t("tab.items") },
    table({
      rows: items,
      columns: [
        { title: t("item"), cell: (line) => named(line.name, h("code", {}, line.sku)) },
        { title: t("order.quantity"), kind: "number", cell: (line) => count(line.quantity) },
        { title: t("item.price"), kind: "number", cell: (line) => money(line.price, currency) },
      ],
    }),
  );
}

/** @param {Order} order */
function metadata(order) {
  const pairs = Object.entries(order.metadata ?? {});
  return pairs.length > 0 && panel({ title: t("order.metadata") }, facts(pairs));
}

/** @param {string} id @param {Step} step @param {() => void} onDone */
function askToStep(id, step, onDone) {
  const body = {};
  async function action() {
    await stepOrder(id, step, body);
    toast(t(`order.${step}.done`));
    onDone();
  }
  ask(
    { title: t(`order.${step}.ask`), submit: t(`order.${step}`), look: lookOf(step), action },
    h("p", {}, t(`order.${step}.effect`)),
    step === "confirm" &&
      textField(body, "reference", { label: t("order.reference"), hint: t("order.reference.hint"), kind: kinds.name }),
    step === "refund" && checkField(body, "restock", { label: t("order.restock"), hint: t("order.restock.hint") }),
  );
}
