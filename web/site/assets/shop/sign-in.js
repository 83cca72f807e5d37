// Signing in: a dialog for an account here, or a trip to the shop's own sign-in.

import { h } from "../shared/dom.js";
import { Problem } from "../shared/http.js";
import { shopSignInLink } from "./links.js";
import { patch } from "./patch.js";
import { currentSession, register, signIn } from "./session.js";
import { refusalText, t } from "./text.js";
import { action, field, submitAction, whenSubmitted } from "./views/controls.js";
import { alerts, notice } from "./views/messages.js";

const MODES = /** @type {const} */ ({
  signIn: { send: signIn, other: "register", autocomplete: "current-password" },
  register: { send: register, other: "signIn", autocomplete: "new-password" },
});

export function canSignIn() {
  const session = currentSession();
  return Boolean(session?.accounts || session?.sign_in_url);
}

/**
 * The button that begins it, or advice where buyers can only come with a token.
 *
 * @param {import("./text.js").Key} label
 */
export function signInOffer(label) {
  return canSignIn() ? action(label, "primary", beginSignIn) : notice("info", t("account.atShop"));
}

/** The page starts over once the buyer is signed in, which also removes the dialog. */
export function beginSignIn() {
  const session = currentSession();
  if (session?.accounts) new SignInDialog(session.sign_in_url).open();
  else if (session?.sign_in_url) location.assign(shopSignInLink(session.sign_in_url));
}

class SignInDialog {
  #dialog = h("dialog", { class: "sign-in card", "aria-labelledby": "sign-in-title" });
  /** @type {keyof typeof MODES} */
  #mode = "signIn";
  #busy = false;
  /** @type {{ field?: string, text: string } | null} */
  #fault = null;
  #shopSignInUrl;

  /** @param {string | null} shopSignInUrl */
  constructor(shopSignInUrl) {
    this.#shopSignInUrl = shopSignInUrl;
  }

  open() {
    this.#draw();
    this.#dialog.addEventListener("close", () => this.#dialog.remove());
    document.body.append(this.#dialog);
    this.#dialog.showModal();
  }

  #draw() {
    const mode = this.#mode;
    const shopLink = this.#shopSignInUrl && shopSignInLink(this.#shopSignInUrl);
    patch(
      this.#dialog,
      h("h2", { id: "sign-in-title" }, t(`account.${mode}`)),
      this.#form(),
      h(
        "p",
        { class: "sign-in-other" },
        t(`account.${mode}.otherwise`),
        action(`account.${MODES[mode].other}`, "quiet", () => this.#switchMode()),
      ),
      shopLink && h("a", { class: "button", href: shopLink }, t("account.withShop")),
      h(
        "button",
        { class: "button quiet close", "aria-label": t("account.close"), onclick: () => this.#dialog.close() },
        "×",
      ),
    );
  }

  #form() {
    const fault = this.#fault;
    const errorOf = (/** @type {string} */ name) => (fault?.field === name ? fault.text : undefined);
    return h(
      "form",
      { class: "stack", novalidate: true, onsubmit: whenSubmitted((values) => this.#submit(values)) },
      field(
        { label: t("account.login"), error: errorOf("login") },
        { name: "login", autocomplete: "username", inputmode: "email", autocapitalize: "none", spellcheck: "false" },
      ),
      field(
        {
          label: t("account.password"),
          hint: this.#mode === "register" ? t("account.password.hint") : undefined,
          error: errorOf("password"),
        },
        { name: "password", type: "password", autocomplete: MODES[this.#mode].autocomplete },
      ),
      alerts(fault && !fault.field && notice("bad", fault.text)),
      submitAction(t(`account.${this.#mode}`), !this.#busy),
    );
  }

  #switchMode() {
    this.#mode = MODES[this.#mode].other;
    this.#fault = null;
    this.#draw();
    this.#focusField("login");
  }

  /** @param {Record<string, string>} values */
  async #submit({ login, password }) {
    this.#busy = true;
    this.#fault = null;
    this.#draw();
    try {
      await MODES[this.#mode].send({ login: login.trim(), password });
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      this.#busy = false;
      this.#fault = explain(error);
      this.#draw();
      if (this.#fault.field) this.#focusField(this.#fault.field);
    }
  }

  /** @param {string} name */
  #focusField(name) {
    this.#dialog.querySelector("form")?.[name].focus();
  }
}

/** @param {Problem} problem */
function explain({ code, body, retryAfterMs }) {
  if (body.field === "login") return { field: "login", text: t("account.login.invalid") };
  if (body.field === "password") return { field: "password", text: t("account.password.invalid") };
  if (code === "unauthenticated") return { text: t("account.wrong") };
  if (code === "rate_limited") return { text: t("account.tooManyTries", { count: retryAfterMs / 1000 }) };
  return { text: refusalText(code) };
}
