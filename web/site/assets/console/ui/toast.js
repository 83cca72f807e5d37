// Says how a step went. It stays until the operator does something else, so that no outcome is missed.

import { fill, h } from "../../shared/dom.js";

export const toastRegion = h("div", { class: "toast", role: "status" });

/** @param {string} message @param {"good" | "warn" | "bad"} [tone] */
export function toast(message, tone = "good") {
  fill(toastRegion, h("p", { class: `notice ${tone}` }, message));
}

for (const event of ["pointerdown", "keydown"]) addEventListener(event, () => fill(toastRegion));
