// Labelled controls, each tied to one property of an object. A property is written only when its control is edited,
// so whatever the operator leaves alone goes back to the server exactly as it came.

/** @import { Attributes } from "../../shared/dom.js" */
/** @import { Kind } from "./kinds.js" */
import { h, uniqueId } from "../../shared/dom.js";
import { kinds } from "./kinds.js";

/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Control */
/** @typedef {Record<string, any>} Values */

/**
 * @typedef {object} FieldOptions
 * @property {string} label
 * @property {string} [hint]
 * @property {string} [name] What the server calls it in an error. Default: the property.
 * @property {Attributes} [attributes]
 * @property {() => void} [onEdit]
 */

/**
 * An empty one leaves the property unset.
 *
 * @param {Values} values
 * @param {string} property
 * @param {FieldOptions & { kind?: Kind }} options
 */
export function textField(values, property, { kind = kinds.text, ...options }) {
  const control = h(kind.tag ?? "input", { autocomplete: "off", ...kind.attributes, ...options.attributes });
  const value = values[property];
  control.value = value === undefined ? "" : (kind.show ?? String)(value);
  return bind(control, property, options, () => {
    values[property] = control.value === "" ? undefined : kind.parse(control.value);
  });
}

/**
 * @param {Values} values
 * @param {string} property
 * @param {FieldOptions & { choices: Record<string, string> }} options The first choice is the default.
 */
export function selectField(values, property, { choices, ...options }) {
  const entries = Object.entries(choices).map(([value, label]) =>
    h("option", { value, selected: value === values[property] }, label),
  );
  const control = h("select", options.attributes, entries);
  return bind(control, property, options, () => {
    values[property] = control.value;
  });
}

/**
 * @param {Values} values
 * @param {string} property
 * @param {FieldOptions & { byDefault?: boolean }} options
 */
export function checkField(values, property, { byDefault = false, ...options }) {
  const control = h("input", { type: "checkbox", checked: values[property] ?? byDefault, ...options.attributes });
  return bind(control, property, options, () => {
    values[property] = control.checked;
  });
}

/**
 * @param {Values} values
 * @param {string} property
 * @param {FieldOptions} options
 */
export function fileField(values, property, options) {
  const control = h("input", { type: "file", ...options.attributes });
  // Otherwise choosing the same file again, once it is mended, would be no edit.
  control.addEventListener("click", () => {
    control.value = "";
  });
  return bind(control, property, options, () => {
    values[property] = control.files?.[0];
  });
}

/**
 * @param {Control} control
 * @param {string} property
 * @param {FieldOptions} options
 * @param {() => void} write
 */
function bind(control, property, { label, hint, name = property, onEdit }, write) {
  const id = uniqueId();
  Object.assign(control, { id, name });
  control.setAttribute("aria-describedby", `${id}-error ${id}-hint`);
  const field = h(
    "div",
    { class: control.type === "checkbox" ? "field check" : "field" },
    h("label", { for: id }, label),
    control,
    h("p", { class: "field-error", id: `${id}-error` }),
    h("p", { class: "hint", id: `${id}-hint` }, hint),
  );
  control.addEventListener("input", () => {
    write();
    clearFieldErrors(field);
    onEdit?.();
  });
  return field;
}

/** @param {Element} form @param {string} name @returns {Control | null} */
export function controlNamed(form, name) {
  return form.querySelector(`[name="${CSS.escape(name)}"]`);
}

/** @param {Control | null} control */
export function labelOf(control) {
  return control?.labels?.[0].textContent;
}

/** @param {Control} control @param {string} message */
export function showFieldError(control, message) {
  control.setAttribute("aria-invalid", "true");
  document.getElementById(`${control.id}-error`)?.replaceChildren(message);
  control.closest("details")?.setAttribute("open", "");
  control.focus({ preventScroll: true });
  control.scrollIntoView({ block: "center" });
}

/** @param {Element} within */
export function clearFieldErrors(within) {
  for (const control of within.querySelectorAll("[aria-invalid]")) control.removeAttribute("aria-invalid");
  for (const error of within.querySelectorAll(".field-error")) error.replaceChildren();
}
