/** @import { Child } from "../../shared/dom.js" */
/** @import { FormOptions } from "./form.js" */
import { h, uniqueId } from "../../shared/dom.js";
import { t } from "../text/index.js";
import { button } from "./button.js";
import { form } from "./form.js";

/**
 * Asks before a step, and takes it. The dialog stays open to show a refusal, and closes once the step is done.
 *
 * @param {Pick<FormOptions, "submit" | "action" | "look"> & { title: string, wide?: boolean }} options
 * @param {...Child} content
 * @returns {Promise<boolean>} Whether the step was taken.
 */
export async function ask({ title, wide, action, ...options }, ...content) {
  const titleId = uniqueId();
  const back = button(t("back"), () => dialog.close());
  async function act() {
    await action();
    dialog.close("done");
  }
  const dialog = h(
    "dialog",
    { class: wide ? "card wide" : "card", "aria-labelledby": titleId },
    h("h2", { id: titleId }, title),
    form({ ...options, action: act, beside: back }, ...content),
  );
  document.body.append(dialog);
  dialog.showModal();
  // A second press of Enter must not take the step that the first one only asked about.
  if (options.look === "danger") back.focus();
  await new Promise((resolve) => dialog.addEventListener("close", resolve));
  dialog.remove();
  return dialog.returnValue === "done";
}
