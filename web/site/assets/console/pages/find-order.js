/** @import { Page, Visit } from "../types.js" */
import { h, uniqueId } from "../../shared/dom.js";
import { listSales, readOrder } from "../api.js";
import { buyerField } from "../buyer-steps.js";
import { links, navigate } from "../links.js";
import { t } from "../text/index.js";
import { textField } from "../ui/field.js";
import { form } from "../ui/form.js";
import { kinds } from "../ui/kinds.js";
import { columns, pageHeader, panel } from "../ui/parts.js";
import { remote } from "../ui/remote.js";

/** @param {Visit} visit @returns {Page} */
export function findOrderPage({ signal }) {
  const title = t("nav.orders");
  const content = [
    pageHeader({ title, about: t("find.about") }),
    columns(panel({ title: t("find.byId") }, byIdForm()), panel({ title: t("find.byBuyer") }, byBuyerForm(signal))),
  ];
  return { title, section: "orders", content };
}

function byIdForm() {
  const values = { id: "" };
  const action = async () => navigate(links.order((await readOrder(values.id.toUpperCase())).id));
  return form(
    { submit: t("find.order"), action },
    textField(values, "id", { label: t("order.id"), kind: kinds.token, attributes: { required: true } }),
  );
}

/** @param {AbortSignal} signal */
function byBuyerForm(signal) {
  const values = { sale: "", buyer: "" };
  const list = uniqueId();
  // Suggestions rather than choices, since a test sale is not listed.
  const suggestions = remote({
    load: () => listSales({ limit: 100 }),
    draw: ({ sales }) =>
      h(
        "datalist",
        { id: list },
        sales.map(({ id, name }) => h("option", { value: id }, name)),
      ),
    signal,
  });
  suggestions.element.hidden = true;
  return form(
    { submit: t("find.orders"), action: () => navigate(links.saleOrders(values.sale, { buyer: values.buyer })) },
    textField(values, "sale", { label: t("term.id"), kind: kinds.token, attributes: { required: true, list } }),
    buyerField(values),
    suggestions.element,
  );
}
