// Notices, and what a page shows when it has nothing else.

import { h } from "../../shared/dom.js";
import { HOME } from "../links.js";
import { refusalText, t } from "../text.js";
import { focusHeading } from "./controls.js";

/** @typedef {import("../../shared/dom.js").Child} Child */

/**
 * @param {"good" | "warn" | "bad" | "info"} tone
 * @param {string} text
 * @param {{ href: string, label: string }} [link]
 */
export function notice(tone, text, link) {
  return h("p", { class: `notice ${tone}` }, text, link && [" ", h("a", { href: link.href }, link.label)]);
}

/**
 * Draw it when empty too: a screen reader only speaks what appears in a region that was already there.
 *
 * @param {Child} content
 */
export function alerts(content) {
  return h("div", { class: "alerts", role: "alert" }, content);
}

export function spinner() {
  return h("span", { class: "spinner" });
}

export function loading() {
  return h("p", { class: "loading" }, spinner(), h("span", { class: "visually-hidden" }, t("site.loading")));
}

/**
 * @param {string} title
 * @param {string} text
 * @param {Child} [wayOn]
 */
export function wholePageMessage(title, text, wayOn) {
  return h("div", { class: "message" }, focusHeading("h1", title), h("p", { class: "muted" }, text), wayOn);
}

export function browseLink() {
  return h("a", { class: "button", href: HOME }, t("site.browse"));
}

/** @param {string} code Why the page can't be shown. */
export function deadEnd(code) {
  return wholePageMessage(t("site.deadEnd"), refusalText(code), browseLink());
}
