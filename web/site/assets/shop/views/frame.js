// What surrounds every page.

import { h } from "../../shared/dom.js";
import { languageSwitch } from "../../shared/i18n.js";
import { unlessAborted } from "../abort.js";
import { HOME, MY_ORDERS } from "../links.js";
import { currentSession, displayName, shopName, signOut } from "../session.js";
import { beginSignIn, canSignIn } from "../sign-in.js";
import { t } from "../text.js";
import { action } from "./controls.js";

/**
 * @param {AbortSignal} signal
 * @param {() => void} changeLanguage
 */
export function header(signal, changeLanguage) {
  const buyer = currentSession()?.buyer;
  const logo = h("img", { loading: "lazy", src: "/assets/shared/icon.svg", alt: "", width: 28, height: 28 });
  return [
    h("a", { class: "skip-link", href: "#main" }, t("site.skip")),
    h("a", { class: "brand", href: HOME }, logo, h("span", {}, shopName())),
    h(
      "nav",
      { "aria-label": t("site.menu") },
      buyer && h("span", { class: "buyer muted" }, displayName(buyer)),
      h("a", { class: "button quiet", href: MY_ORDERS }, t("orders.title")),
      buyer && action("account.signOut", "quiet", () => unlessAborted(signOut(signal))),
      !buyer && canSignIn() && action("account.signIn", "quiet", beginSignIn),
      languageSwitch(changeLanguage),
    ),
  ];
}

export function footer() {
  return h("footer", { class: "site-footer muted" }, t("site.footer"));
}

/**
 * @param {string} href
 * @param {string} label
 */
export function backLink(href, label) {
  return h("a", { class: "back", href }, label);
}
