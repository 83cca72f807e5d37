// Countdowns. Their role is "timer", which a screen reader reads when asked and not at every tick.

import { h } from "../../shared/dom.js";
import { formatTime } from "../../shared/i18n.js";
import { secondsUntil } from "../clock.js";
import { statusOf } from "../sales.js";
import { t } from "../text.js";

const DAY_SECONDS = 86_400;
const STATUS_TONES = { upcoming: "info", open: "good", paused: "warn", ended: "" };

/**
 * @param {string} label
 * @param {string} until RFC 3339.
 */
export function countdown(label, until) {
  return h(
    "p",
    { class: "countdown" },
    h("span", { class: "muted" }, label),
    h("strong", { role: "timer", "aria-label": label }, formatDuration(secondsUntil(until))),
  );
}

/**
 * A sale's status, with the time to its next one.
 *
 * @param {import("../api.js").Sale} sale
 */
export function saleTiming(sale) {
  const status = statusOf(sale);
  const { starts_at, ends_at } = sale;
  const moment = status === "upcoming" ? starts_at : status === "ended" && ends_at;
  return h(
    "div",
    { class: "timing" },
    h("span", { class: `badge ${STATUS_TONES[status]}` }, t(`sale.${status}`)),
    status === "upcoming" && starts_at && countdown(t("sale.startsIn"), starts_at),
    (status === "open" || status === "paused") && ends_at && countdown(t("sale.endsIn"), ends_at),
    moment && h("time", { class: "muted", datetime: moment }, formatTime(moment)),
  );
}

/**
 * "09:58", "01:09:58" or "2 days 01:09:58".
 *
 * @param {number} seconds
 */
function formatDuration(seconds) {
  const days = Math.floor(seconds / DAY_SECONDS);
  const parts = [(seconds % DAY_SECONDS) / 3600, (seconds % 3600) / 60, seconds % 60];
  const digits = parts.slice(seconds < 3600 ? 1 : 0).map((part) => String(Math.floor(part)).padStart(2, "0"));
  return days > 0 ? `${t("time.days", { count: days })} ${digits.join(":")}` : digits.join(":");
}
