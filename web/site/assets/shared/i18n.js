// English and Simplified Chinese: which is in use, and how each writes numbers, money and times.

import { h } from "./dom.js";
import { stored } from "./storage.js";

/** @typedef {"en" | "zh"} Language */
/** @typedef {string | { one: string, other: string }} Phrase `{name}` takes a value, and `count` picks the form. */

const LANGUAGES = { en: { tag: "en", name: "English" }, zh: { tag: "zh-Hans", name: "中文" } };

const choice = stored("language");
const preferred = [choice.get(), ...navigator.languages].find((tag) => /^(en|zh)\b/.test(tag));

/** @type {Language} */
let current = preferred?.startsWith("zh") ? "zh" : "en";
document.documentElement.lang = LANGUAGES[current].tag;

export function language() {
  return current;
}

/**
 * A button that changes to the other language, and remembers it.
 *
 * @param {() => void} redraw Must draw the page again, this button included.
 */
export function languageSwitch(redraw) {
  const other = current === "en" ? "zh" : "en";
  function onclick() {
    current = other;
    choice.set(other);
    document.documentElement.lang = LANGUAGES[other].tag;
    redraw();
  }
  const { tag, name } = LANGUAGES[other];
  return h("button", { type: "button", class: "button quiet language-switch", lang: tag, onclick }, name);
}

/**
 * Makes a site's `t(key, values)`. The types refuse an unknown key, and a key that Chinese lacks.
 *
 * @template {Record<string, Phrase>} English
 * @param {{ en: English, zh: Record<keyof English, Phrase> }} dictionaries
 * @returns {(key: keyof English, values?: Record<string, string | number>) => string}
 */
export function translator(dictionaries) {
  return (key, values = {}) => {
    /** @type {Phrase} */
    const phrase = dictionaries[current][key];
    const form = typeof phrase === "string" ? phrase : phrase[values.count === 1 ? "one" : "other"];
    return form.replace(/\{(\w+)\}/g, (_, name) => {
      const value = values[name];
      return typeof value === "number" ? formatNumber(value) : value;
    });
  };
}

/**
 * @param {number} number
 * @param {Intl.NumberFormatOptions} [options]
 */
export function formatNumber(number, options) {
  return number.toLocaleString(locale(), options);
}

/**
 * @param {string} amount A decimal as the API writes it. It stays a string, since a float would round 15 digits.
 * @param {string} currency
 */
export function formatMoney(amount, currency) {
  const minimumFractionDigits = amount.split(".")[1]?.length ?? 0;
  const format = new Intl.NumberFormat(locale(), { style: "currency", currency, minimumFractionDigits });
  return format.format(/** @type {`${number}`} */ (amount));
}

/**
 * A moment, in the browser's time zone.
 *
 * @param {string | number} time RFC 3339, or milliseconds since the epoch.
 * @param {Intl.DateTimeFormatOptions} [options]
 */
export function formatTime(time, options = { dateStyle: "medium", timeStyle: "short" }) {
  return new Date(time).toLocaleString(locale(), options);
}

/** The browser's own variant of the language, so that en-GB gets its dates. */
function locale() {
  return current === "zh" ? "zh-CN" : (navigator.languages.find((tag) => /^en(-[A-Z]{2})?$/.test(tag)) ?? "en");
}
