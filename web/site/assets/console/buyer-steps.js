// What the operator can do to a buyer, from whichever page.

import { h } from "../shared/dom.js";
import { cancelHolds, resetAccount, stepBuyer } from "./api.js";
import { t } from "./text/index.js";
import { ask } from "./ui/dialog.js";
import { textField } from "./ui/field.js";
import { kinds } from "./ui/kinds.js";
import { toast } from "./ui/toast.js";

/** @param {{ buyer?: string }} values @param {{ required?: boolean, placeholder?: string }} [attributes] */
export function buyerField(values, attributes) {
  return textField(values, "buyer", {
    label: t("buyer"),
    kind: kinds.name,
    attributes: { required: true, ...attributes },
  });
}

/** @param {string} buyer @param {() => void} [onDone] */
export function askToBlock(buyer, onDone) {
  askAbout(buyer, "block", async () => {
    await stepBuyer(buyer, "block");
    toast(t("block.done", { buyer }));
    onDone?.();
  });
}

/** @param {string} buyer */
export async function unblock(buyer) {
  await stepBuyer(buyer, "unblock");
  toast(t("unblock.done", { buyer }));
}

/** @param {string} sale @param {string} buyer @param {() => void} [onDone] */
export function askToCancelHolds(sale, buyer, onDone) {
  askAbout(buyer, "cancelHolds", async () => {
    const { cancelled } = await cancelHolds(sale, buyer);
    toast(t("cancelHolds.done", { count: cancelled }));
    onDone?.();
  });
}

/** @param {string} buyer */
export function askToResetPassword(buyer) {
  askAbout(buyer, "reset", async () => {
    await resetAccount(buyer);
    toast(t("reset.done", { buyer }));
  });
}

/** @param {string} buyer @param {"block" | "cancelHolds" | "reset"} step @param {() => Promise<void>} action */
function askAbout(buyer, step, action) {
  const options = { title: t(`${step}.ask`, { buyer }), submit: t(step), action };
  ask({ ...options, look: "danger" }, h("p", {}, t(`${step}.effect`)));
}
