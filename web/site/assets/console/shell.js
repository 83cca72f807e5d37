// What surrounds every page: the navigation, the language and signing out.

/** @import { Page } from "./types.js" */
import { focusOn, h, svg } from "../shared/dom.js";
import { languageSwitch } from "../shared/i18n.js";
import { links } from "./links.js";
import { session } from "./session.js";
import { t } from "./text/index.js";
import { button } from "./ui/button.js";

const SECTIONS = /** @type {const} */ ([
  { name: "sales", icon: "M3 3h8l10 10-8 8L3 11zM7.5 7.5h.01" },
  { name: "orders", icon: "M5 3h14v18l-3.5-2-3.5 2-3.5-2L5 21zM9 8h6M9 12h6" },
  { name: "buyers", icon: "M8 7a4 4 0 1 0 8 0 4 4 0 1 0-8 0M4 21a8 7 0 0 1 16 0" },
  { name: "cluster", icon: "M3 4h18v6H3zM3 14h18v6H3zM7 7h.01M7 17h.01" },
]);

/**
 * @param {Page} page
 * @param {() => void} redraw
 */
export function shell(page, redraw) {
  const main = h("main", {}, page.content);
  const signedIn = session.key !== null;
  return h(
    "div",
    { class: signedIn ? "shell" : "shell signed-out" },
    // A link to "#main" would be taken for a page's address.
    signedIn && h("button", { type: "button", class: "skip-link", onclick: () => focusOn(main) }, t("app.skip")),
    h(
      "header",
      { class: "sidebar" },
      h("p", { class: "brand" }, h("img", { src: "/assets/shared/icon.svg", alt: "" }), "Stockade"),
      signedIn && navigation(page),
      h("div", { class: "account" }, languageSwitch(redraw), signedIn && button(t("app.signOut"), signOut, "quiet")),
    ),
    main,
  );
}

/** @param {Page} page */
function navigation(page) {
  const entries = SECTIONS.map(({ name, icon }) =>
    h(
      "a",
      { href: links[name], "aria-current": name === page.section ? "page" : null },
      svg("svg", { viewBox: "0 0 24 24", "aria-hidden": true }, svg("path", { d: icon })),
      t(`nav.${name}`),
    ),
  );
  return h("nav", { "aria-label": t("nav.label") }, entries);
}

function signOut() {
  session.key = null;
}
