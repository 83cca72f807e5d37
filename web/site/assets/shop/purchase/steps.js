// The steps between the offer and the order.

import { h } from "../../shared/dom.js";
import { formatNumber } from "../../shared/i18n.js";
import { statusOf } from "../sales.js";
import { t } from "../text.js";
import { action, field, focusHeading, submitAction, whenSubmitted } from "../views/controls.js";
import { spinner } from "../views/messages.js";

/** @typedef {import("./flow.js").Step} Step */

/** @param {() => void} leave */
export function checking(leave) {
  return [...working(t("check.title"), t("check.text")), action("check.stop", "quiet", leave)];
}

export function ordering() {
  return working(t("buy.ordering"), t("buy.ordering.text"));
}

/**
 * @param {Extract<Step, { name: "sum" }>} step
 * @param {() => void} leave
 */
export function sum({ id, image, wasWrong, answer }, leave) {
  // A Chinese keyboard may type full-width digits.
  const onsubmit = whenSubmitted(({ digits }) => answer(digits.normalize("NFKC").trim()));
  return h(
    "form",
    { class: "stack", "data-key": id, onsubmit },
    h("h2", {}, t("sum.title")),
    h("img", { class: "sum", src: image, alt: t("sum.picture") }),
    field(
      { label: t("sum.answer"), error: wasWrong ? t("sum.wrong") : undefined },
      { name: "digits", inputmode: "numeric", autocomplete: "off", maxlength: 8, "data-focus": true },
    ),
    submitAction(t("sum.submit")),
    h(
      "div",
      { class: "choices" },
      action("sum.another", "quiet", () => answer()),
      action("check.stop", "quiet", leave),
    ),
  );
}

/**
 * @param {Extract<Step, { name: "queue" }>} step
 * @param {import("../api.js").Sale} sale
 * @param {() => void} leave
 */
export function queue({ position }, sale, leave) {
  const status = statusOf(sale);
  return [
    h("div", { class: "working" }, spinner(), focusHeading("h2", t("queue.title"), { "data-title": true })),
    h("p", { class: "position" }, t("queue.position"), h("strong", {}, formatNumber(position))),
    h("p", { class: "muted" }, t(status === "upcoming" || status === "paused" ? `queue.${status}` : "queue.open")),
    action("queue.leave", "quiet", leave),
  ];
}

/**
 * @param {string} title
 * @param {string} text
 */
function working(title, text) {
  return [h("div", { class: "working" }, spinner(), focusHeading("h2", title)), h("p", { class: "muted" }, text)];
}
