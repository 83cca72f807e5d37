// The small pieces that pages are laid out with.

/** @import { Child } from "../../shared/dom.js" */
/** @import { Order, Sale } from "../types.js" */
import { h, uniqueId } from "../../shared/dom.js";
import { t } from "../text/index.js";

/** @typedef {"" | "good" | "warn" | "bad" | "info"} Tone */

/** @type {Record<Sale["status"] | Order["status"], Tone>} */
const STATUS_TONES = {
  upcoming: "info",
  open: "good",
  paused: "warn",
  ended: "",
  held: "warn",
  confirmed: "good",
  expired: "",
  cancelled: "",
  refunded: "info",
};

/** @param {{ title: string, badges?: Child, about?: Child, actions?: Child }} parts */
export function pageHeader({ title, badges, about, actions }) {
  const heading = h("div", { class: "heading" }, h("h1", {}, title), badges);
  return h(
    "div",
    { class: "page-header spread" },
    h("div", {}, heading, about && h("p", { class: "about" }, about)),
    actions && h("div", { class: "actions" }, actions),
  );
}

/**
 * @param {{ title: string, about?: string, aside?: Child }} heading
 * @param {...Child} content
 */
export function panel({ title, about, aside }, ...content) {
  const titleId = uniqueId();
  const heading = h("div", {}, h("h2", { id: titleId }, title), about && h("p", { class: "hint" }, about));
  return h(
    "section",
    { class: "card panel", "aria-labelledby": titleId },
    h("div", { class: "spread" }, heading, aside),
    ...content,
  );
}

/**
 * Panels side by side, where there is room.
 *
 * @param {...Child} panels
 */
export function columns(...panels) {
  return h("div", { class: "columns" }, ...panels);
}

/** @param {{ label: string, value: string, note?: string, tone?: Tone }[]} figures */
export function stats(figures) {
  const tiles = figures.map(({ label, value, note, tone = "" }) =>
    h(
      "div",
      { class: `card stat ${tone}` },
      h("dt", {}, label),
      h("dd", { class: "figure" }, value),
      note && h("dd", { class: "hint" }, note),
    ),
  );
  return h("dl", { class: "stats" }, tiles);
}

/** @param {[label: string, value: Child][]} pairs Those without a value are left out. */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value);
  const entries = known.map(([label, value]) => h("div", {}, h("dt", {}, label), h("dd", {}, value)));
  return h("dl", { class: "facts" }, entries);
}

/** @param {string} text @param {Tone} [tone] */
export function badge(text, tone = "") {
  return h("span", { class: `badge ${tone}` }, text);
}

/** @param {keyof typeof STATUS_TONES} status */
export function statusBadge(status) {
  return badge(t(`status.${status}`), STATUS_TONES[status]);
}

/**
 * A name, with a line of small print under it.
 *
 * @param {Child} name
 * @param {Child} detail
 */
export function named(name, detail) {
  return h("div", { class: "named" }, h("div", {}, name), detail && h("div", { class: "hint" }, detail));
}
