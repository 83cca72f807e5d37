/** @import { Page } from "../types.js" */
import { h } from "../../shared/dom.js";
import { checkKey } from "../api.js";
import { session } from "../session.js";
import { t } from "../text/index.js";
import { textField } from "../ui/field.js";
import { form } from "../ui/form.js";
import { kinds } from "../ui/kinds.js";
import { hasCode, invalid } from "../ui/problem.js";

/** @returns {Page} */
export function signInPage() {
  const values = { key: "" };
  const keyField = textField(values, "key", {
    label: t("signIn.key"),
    hint: t("signIn.hint"),
    kind: kinds.token,
    attributes: { type: "password", required: true, autofocus: true },
  });
  const content = h(
    "div",
    { class: "card panel sign-in" },
    h("div", {}, h("h1", {}, t("signIn.title")), h("p", { class: "about" }, t("signIn.about"))),
    form({ submit: t("signIn.submit"), action: () => signIn(values.key) }, keyField),
  );
  return { title: t("signIn.submit"), content };
}

/** @param {string} key */
async function signIn(key) {
  const wrongKey = invalid("key", t("signIn.wrongKey"));
  // No header can carry other characters, and the failure would pass for an outage.
  if (!/^[ -~]+$/.test(key)) throw wrongKey;
  try {
    await checkKey(key);
  } catch (error) {
    const forbidden = hasCode(error, "forbidden");
    if (forbidden && error.message.includes("server key")) throw invalid("key", t("signIn.serverKey"));
    throw forbidden || hasCode(error, "unauthenticated") ? wrongKey : error;
  }
  session.key = key;
}
