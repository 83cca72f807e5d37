// Buttons and fields.

import { h } from "../../shared/dom.js";
import { t } from "../text.js";

/**
 * @param {import("../text.js").Key} label
 * @param {"primary" | "danger" | "quiet" | ""} look
 * @param {() => unknown} onclick
 */
export function action(label, look, onclick) {
  return h("button", { type: "button", class: `button action ${look}`, "data-key": label, onclick }, t(label));
}

/**
 * While it is not `enabled` it can still hold the focus, so that a buyer can wait on it for a sale to open.
 *
 * @param {string} label
 * @param {boolean} [enabled]
 */
export function submitAction(label, enabled = true) {
  return h("button", { type: "submit", class: "button action primary", "aria-disabled": !enabled }, label);
}

/**
 * A form's `onsubmit`, which does nothing while its `submitAction` is not enabled.
 *
 * @param {(values: Record<string, string>) => unknown} handle
 * @returns {(event: SubmitEvent & { target: HTMLFormElement }) => void}
 */
export function whenSubmitted(handle) {
  return (event) => {
    event.preventDefault();
    if (event.target.querySelector('[type="submit"][aria-disabled="true"]')) return;
    handle(Object.fromEntries([...new FormData(event.target)].map(([name, value]) => [name, String(value)])));
  };
}

/**
 * @param {{ label: string, hint?: string, error?: string }} words An error takes the hint's place.
 * @param {import("../../shared/dom.js").Attributes & { name: string }} input
 */
export function field({ label, hint, error }, input) {
  const id = `field-${input.name}`;
  const note = error ?? hint;
  return h(
    "div",
    { class: "field", "data-key": id },
    h("label", { for: id }, label),
    h("input", { id, required: true, "aria-invalid": !!error, "aria-describedby": note && `${id}-note`, ...input }),
    note && h("p", { id: `${id}-note`, class: error ? "field-error" : "hint" }, note),
  );
}

/**
 * A heading that takes the focus when the element that had it is gone.
 *
 * @param {"h1" | "h2"} tag
 * @param {string} text
 * @param {import("../../shared/dom.js").Attributes} [attributes]
 */
export function focusHeading(tag, text, attributes) {
  return h(tag, { tabindex: -1, "data-focus": true, ...attributes }, text);
}
