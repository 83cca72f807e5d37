import { translator } from "../shared/i18n.js";
import { en } from "./text/en.js";
import { zh } from "./text/zh.js";

/** @typedef {keyof typeof en} Key */

export const t = translator({ en, zh });

/**
 * What an error code of the API means for a buyer. Its `detail` is for programmers, and in English only.
 *
 * @param {string} code
 */
export function refusalText(code) {
  const key = `refusal.${code}`;
  return t(key in en ? /** @type {Key} */ (key) : "refusal.other");
}
