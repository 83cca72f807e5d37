// How the console writes figures. What is unknown is a dash, never a zero.

/** @import { Limit } from "./types.js" */
import { formatMoney, formatNumber, formatTime } from "../shared/i18n.js";
import { t } from "./text/index.js";

export const UNKNOWN = "–";

/** @param {number | null | undefined} value @param {Intl.NumberFormatOptions} [options] */
export const count = (value, options) => (typeof value === "number" ? formatNumber(value, options) : UNKNOWN);

/** @param {number} value */
export const compact = (value) => count(value, { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} share From 0 to 1. */
export const percent = (share) => count(share, { style: "percent", maximumFractionDigits: 1 });

/** @param {number | null | undefined} value @param {"unit.ms" | "unit.seconds" | "unit.gib"} unit */
export function measure(value, unit) {
  if (typeof value !== "number") return UNKNOWN;
  return t(unit, { value: count(value, { maximumFractionDigits: value < 1 ? 2 : value < 100 ? 1 : 0 }) });
}

/** @param {string | null | undefined} amount @param {string | null | undefined} currency */
export const money = (amount, currency) => (amount && currency ? formatMoney(amount, currency) : UNKNOWN);

/** @param {Limit | undefined} value */
export const limit = (value) => (value === "unlimited" ? t("unlimited") : count(value));

/**
 * A moment to the minute, with its zone.
 *
 * @param {string | number} time
 */
export const minute = (time) => formatTime(time, MINUTE);

/**
 * A moment to the second, with its zone.
 *
 * @param {string | number} time
 */
export const second = (time) => formatTime(time, { ...MINUTE, second: "2-digit" });

/** @param {string | number} time */
export const timeOfDay = (time) => formatTime(time, { timeStyle: "medium" });

/** @type {Intl.DateTimeFormatOptions} */
const MINUTE = {
  year: "numeric",
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
  timeZoneName: "short",
};

/** @param {number[]} values */
export const sum = (values) => values.reduce((total, value) => total + value, 0);
