import { h } from "../../shared/dom.js";
import { Problem } from "../../shared/http.js";
import { explain } from "./problem.js";
import { toast } from "./toast.js";

/** @typedef {"" | "primary" | "danger" | "quiet" | "small"} Look */

/**
 * @param {string} label
 * @param {() => unknown} action
 * @param {Look} [look]
 */
export function button(label, action, look = "") {
  const element = h("button", { type: "button", class: `button ${look}` }, label);
  element.addEventListener("click", () => whileBusy(element, action, (problem) => toast(explain(problem), "bad")));
  return element;
}

/**
 * A button in a row of many, whose name says which row it acts on.
 *
 * @param {string} label
 * @param {string} subject
 * @param {() => unknown} action
 */
export function rowButton(label, subject, action) {
  const element = button(label, action, "small");
  element.setAttribute("aria-label", `${label} ${subject}`);
  return element;
}

/** @param {string} label @param {string} href @param {Look} [look] */
export function linkButton(label, href, look = "") {
  return h("a", { class: `button ${look}`, href }, label);
}

/**
 * Runs a button's action unless it is already running. `disabled` would do that too, but it drops the focus.
 *
 * @param {HTMLButtonElement} element
 * @param {() => unknown} action
 * @param {(problem: Problem) => void} onProblem
 */
export async function whileBusy(element, action, onProblem) {
  if (element.getAttribute("aria-disabled") === "true") return;
  try {
    const running = action();
    if (!(running instanceof Promise)) return;
    element.setAttribute("aria-disabled", "true");
    element.classList.add("busy");
    await running.finally(() => {
      element.removeAttribute("aria-disabled");
      element.classList.remove("busy");
    });
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    onProblem(error);
  }
}
