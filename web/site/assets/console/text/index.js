import { translator } from "../../shared/i18n.js";
import { en } from "./en.js";
import { zh } from "./zh.js";

export const t = translator({ en, zh });

/**
 * For a word of the server's, which may be newer than these phrases.
 *
 * @param {string} key
 * @param {string} fallback
 */
export function phraseOr(key, fallback) {
  return Object.hasOwn(en, key) ? t(/** @type {keyof typeof en} */ (key)) : fallback;
}
