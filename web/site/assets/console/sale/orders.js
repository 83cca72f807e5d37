/** @import { Order, Visit } from "../types.js" */
import { h } from "../../shared/dom.js";
import { exportOrders, listOrders } from "../api.js";
import { askToBlock, askToCancelHolds, buyerField } from "../buyer-steps.js";
import { money, second } from "../format.js";
import { links, navigate } from "../links.js";
import { t } from "../text/index.js";
import { button } from "../ui/button.js";
import { selectField } from "../ui/field.js";
import { form } from "../ui/form.js";
import { Pager } from "../ui/pager.js";
import { named, statusBadge } from "../ui/parts.js";
import { remote } from "../ui/remote.js";
import { table } from "../ui/table.js";
import { toast } from "../ui/toast.js";

const STATUSES = /** @type {const} */ (["held", "confirmed", "expired", "cancelled", "refunded"]);
const DOWNLOAD_GRACE_MS = 60_000;

/** @param {string} id @param {Visit} visit */
export function ordersTab(id, { query, signal }) {
  const filter = { buyer: query.get("buyer") ?? undefined, status: query.get("status") ?? undefined };
  const pager = new Pager(25, () => list.refresh());
  // Not polled: looking for a rare status can mean reading every order.
  const list = remote({
    load: () => listOrders(id, { ...filter, ...pager.byCursor }),
    draw: ({ orders, next }) => [ordersTable(orders), pager.cursorControls(next)],
    signal,
  });
  return h(
    "div",
    { class: "card panel" },
    h(
      "div",
      { class: "spread toolbar" },
      filterForm(id, { ...filter }),
      button(t("export"), () => download(id)),
    ),
    filter.buyer && buyerBar(id, filter.buyer, list.refresh),
    list.element,
  );
}

/** @param {string} id @param {{ buyer?: string, status?: string }} filter */
function filterForm(id, filter) {
  const choices = {
    "": t("orders.anyStatus"),
    ...Object.fromEntries(STATUSES.map((each) => [each, t(`status.${each}`)])),
  };
  return form(
    { submit: t("orders.filter"), layout: "inline", action: () => navigate(links.saleOrders(id, filter)) },
    buyerField(filter, { required: false }),
    selectField(filter, "status", { label: t("status"), choices }),
  );
}

/** @param {string} id @param {string} buyer @param {() => void} onChange */
function buyerBar(id, buyer, onChange) {
  const actions = [
    button(t("block"), () => askToBlock(buyer), "small"),
    button(t("cancelHolds"), () => askToCancelHolds(id, buyer, onChange), "small"),
  ];
  const whose = h("p", {}, t("orders.ofBuyer", { buyer }));
  return h("div", { class: "notice spread" }, whose, h("div", { class: "actions" }, actions));
}

/** @param {Order[]} orders */
function ordersTable(orders) {
  /** @param {Order} order */
  const link = ({ id }) => h("a", { href: links.order(id) }, h("code", {}, id));
  return table({
    rows: orders,
    empty: t("orders.none"),
    columns: [
      { title: t("order"), cell: (order) => named(link(order), second(order.created_at)) },
      { title: t("buyer"), kind: "wide", cell: (order) => order.buyer },
      { title: t("tab.items"), kind: "wide", cell: summary },
      { title: t("order.total"), kind: "number", cell: (order) => money(order.total, order.currency) },
      { title: t("status"), cell: (order) => statusBadge(order.status) },
    ],
  });
}

/** @param {Order} order */
function summary({ items: [first, ...others] }) {
  return named(`${first.quantity} × ${first.name}`, others.length > 0 && t("orders.more", { count: others.length }));
}

/**
 * A plain link can't carry the key, so the file is fetched first. A broken stream then saves nothing.
 *
 * @param {string} id
 */
async function download(id) {
  const href = URL.createObjectURL(await exportOrders(id));
  const file = `${id}-orders.csv`;
  h("a", { href, download: file }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_GRACE_MS);
  toast(t("export.done", { file }));
}
