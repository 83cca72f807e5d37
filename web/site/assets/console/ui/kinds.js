// How each kind of value is typed in. What can't be parsed is passed on as text, for the server to refuse.

import { limit } from "../format.js";
import { t } from "../text/index.js";

/**
 * @typedef {object} Kind
 * @property {(text: string) => unknown} parse
 * @property {(value: any) => string} [show]
 * @property {"input" | "textarea"} [tag]
 * @property {import("../../shared/dom.js").Attributes} [attributes]
 */

const VERBATIM = { autocapitalize: "off", spellcheck: "false" };

/** @satisfies {Record<string, Kind>} */
export const kinds = {
  text: { parse: (text) => text },
  paragraphs: { parse: (text) => text, tag: "textarea", attributes: { rows: 3 } },
  /** Not trimmed: a shop's own ids, such as a buyer or a SKU, may have spaces anywhere. */
  name: { parse: (text) => text, attributes: VERBATIM },
  /** What has no spaces, and is often pasted with one. */
  token: { parse: (text) => text.trim(), attributes: VERBATIM },
  currency: { parse: (text) => text.trim().toUpperCase(), attributes: { maxlength: 3, autocapitalize: "characters" } },
  /** It stays text, since a float would round it. */
  price: { parse: (text) => text.trim(), attributes: { inputmode: "decimal" } },
  count: { parse: wholeNumber, attributes: { inputmode: "numeric", pattern: "\\s*\\d+\\s*" } },
  limit: {
    parse: (text) =>
      ["unlimited", t("unlimited")].includes(text.trim().toLowerCase()) ? "unlimited" : wholeNumber(text),
    show: (value) => (value === "unlimited" ? limit(value) : String(value)),
  },
  time: {
    parse: (text) => new Date(text).toISOString(),
    show: wallClock,
    // Without a `max`, the year takes six digits. Without the `step`, a time with seconds would be invalid.
    attributes: { type: "datetime-local", max: "9999-12-31T23:59", step: "any" },
  },
};

/** @param {string} text */
function wholeNumber(text) {
  return /^\s*\d+\s*$/.test(text) ? Number(text) : text;
}

/**
 * The time on the operator's own clock, as `datetime-local` wants it.
 *
 * @param {string} time
 */
function wallClock(time) {
  const moment = new Date(time);
  const shifted = new Date(moment.getTime() - moment.getTimezoneOffset() * 60_000);
  return shifted.toISOString().slice(0, "2027-03-01T10:00:00".length);
}
