// A form that runs one action, and shows a refusal beside the field that it names.

/** @import { Child } from "../../shared/dom.js" */
/** @import { Problem } from "../../shared/http.js" */
/** @import { Look } from "./button.js" */
import { fill, h } from "../../shared/dom.js";
import { whileBusy } from "./button.js";
import { clearFieldErrors, controlNamed, labelOf, showFieldError } from "./field.js";
import { explain } from "./problem.js";
import { toast } from "./toast.js";

/**
 * @typedef {object} FormOptions
 * @property {string} submit The label of its button.
 * @property {() => unknown} action
 * @property {Look} [look]
 * @property {"" | "inline" | "long"} [layout]
 * @property {Child} [beside] What stands next to the button.
 * @property {(field: string) => void} [reveal] Brings a field that is not on show into the form.
 */

/**
 * @param {FormOptions} options
 * @param {...Child} children
 */
export function form({ submit, action, look = "primary", layout = "", beside, reveal }, ...children) {
  const submitButton = h("button", { type: "submit", class: `button ${look}` }, submit);
  const alert = h("div", { class: "form-alert", role: "alert" });
  const footer = h("div", { class: "form-footer" }, alert, h("div", { class: "actions" }, submitButton, beside));
  const element = h("form", { class: `form ${layout}`, onsubmit }, ...children, footer);

  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    clearFieldErrors(element);
    fill(alert);
    whileBusy(submitButton, action, showProblem);
  }

  /** @param {Problem} problem */
  function showProblem(problem) {
    // The operator did not wait for the answer, but must still learn of it.
    if (!element.isConnected) return toast(explain(problem), "bad");
    const { field = "" } = problem.body;
    reveal?.(field);
    const message = explain(problem, (name) => labelOf(controlNamed(element, name)));
    const control = controlNamed(element, field);
    if (control) showFieldError(control, message);
    else fill(alert, h("p", { class: "notice bad" }, message));
  }

  return element;
}
