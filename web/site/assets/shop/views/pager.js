import { h } from "../../shared/dom.js";
import { t } from "../text.js";

/**
 * Links to the first and last pages and to those around the current one.
 *
 * @param {number} current
 * @param {number} last
 * @param {(page: number) => string} linkTo
 */
export function pager(current, last, linkTo) {
  if (last <= 1 && current === 1) return null;
  const near = [1, current - 1, current, current + 1, last].filter((page) => page >= 1 && page <= last);
  const pages = [...new Set(near)];
  const numbers = pages.map((page, at) => [
    page - pages[at - 1] > 1 && h("span", { class: "muted" }, "…"),
    h(
      "a",
      {
        class: "button quiet",
        href: linkTo(page),
        "aria-label": t("pager.page", { page }),
        "aria-current": page === current && "page",
      },
      page,
    ),
  ]);
  return h(
    "nav",
    { class: "pager", "aria-label": t("pager.label") },
    numbers,
    current < last && h("a", { class: "button", rel: "next", href: linkTo(current + 1) }, t("pager.next")),
  );
}
