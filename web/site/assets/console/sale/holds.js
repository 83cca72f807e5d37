// The tools for a sale that goes wrong: payments that are down, or a bot that sits on stock.

import { h } from "../../shared/dom.js";
import { extendHolds, now } from "../api.js";
import { askToCancelHolds, buyerField } from "../buyer-steps.js";
import { minute } from "../format.js";
import { t } from "../text/index.js";
import { ask } from "../ui/dialog.js";
import { textField } from "../ui/field.js";
import { form } from "../ui/form.js";
import { kinds } from "../ui/kinds.js";
import { columns, panel } from "../ui/parts.js";
import { toast } from "../ui/toast.js";

/** @param {string} id */
export function holdsTab(id) {
  return columns(extendPanel(id), cancelPanel(id));
}

/** @param {string} id */
function extendPanel(id) {
  const values = { minutes: 30 };
  const action = async () => askToExtend(id, (await now()) + values.minutes * 60_000);
  const attributes = { required: true, maxlength: 6 };
  return panel(
    { title: t("extend.title"), about: t("extend.about") },
    form(
      { submit: t("extend"), look: "", layout: "inline", action },
      textField(values, "minutes", { label: t("extend.minutes"), kind: kinds.count, attributes }),
    ),
  );
}

/** @param {string} id */
function cancelPanel(id) {
  const values = { buyer: "" };
  const action = () => askToCancelHolds(id, values.buyer);
  return panel(
    { title: t("cancelHolds.title"), about: t("cancelHolds.about") },
    form({ submit: t("cancelHolds"), look: "danger", layout: "inline", action }, buyerField(values)),
  );
}

/** @param {string} id @param {number} until */
function askToExtend(id, until) {
  async function action() {
    const { extended, at_maximum, unfinished_shards } = await extendHolds(id, until);
    const caveats = [
      at_maximum > 0 && t("extend.atMaximum", { count: at_maximum }),
      unfinished_shards && t("extend.unfinished", { shards: unfinished_shards.join(", ") }),
    ].filter(Boolean);
    toast([t("extend.done", { count: extended }), ...caveats].join(" "), caveats.length > 0 ? "warn" : "good");
  }
  ask(
    { title: t("extend.ask", { time: minute(until) }), submit: t("extend"), look: "danger", action },
    h("p", {}, t("extend.effect")),
  );
}
