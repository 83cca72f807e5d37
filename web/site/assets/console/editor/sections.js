// The sale's own terms, in the groups that the form shows. A field that is left empty keeps the API's default.

/** @import { Child } from "../../shared/dom.js" */
/** @import { Terms } from "../types.js" */
/** @import { Kind } from "../ui/kinds.js" */
/** @import { Draft } from "./draft.js" */
import { h, setText } from "../../shared/dom.js";
import { formatTime } from "../../shared/i18n.js";
import { t } from "../text/index.js";
import { checkField, selectField, textField } from "../ui/field.js";
import { kinds } from "../ui/kinds.js";
import { panel } from "../ui/parts.js";

/** @typedef {Parameters<typeof t>[0]} Key */
/** @typedef {Key extends infer Each ? (Each extends `term.${infer Name}.hint` ? Name : never) : never} Term */

/** @param {Term} term */
const describe = (term) => ({ label: t(`term.${term}`), hint: t(`term.${term}.hint`) });

/**
 * @param {Terms} terms
 * @param {Term} term
 * @param {Kind} kind
 * @param {string} [placeholder]
 */
const termField = (terms, term, kind, placeholder) =>
  textField(terms, term, { ...describe(term), kind, attributes: { placeholder } });

/** @param {...Child} fields */
const grid = (...fields) => h("div", { class: "fields" }, ...fields);

/** @param {Draft} draft */
export function basics(draft) {
  const { terms } = draft;
  const fixed = { disabled: draft.base !== undefined };
  return panel(
    { title: t("section.basics") },
    grid(
      textField(draft, "id", {
        ...describe("id"),
        name: "sale",
        kind: kinds.token,
        attributes: { required: true, ...fixed },
      }),
      termField(terms, "name", kinds.text),
      termField(terms, "currency", kinds.currency),
      termField(terms, "checkout_url", kinds.token),
      checkField(terms, "show_stock", { ...describe("show_stock"), byDefault: true }),
      checkField(terms, "test", { ...describe("test"), attributes: fixed }),
    ),
  );
}

/** @param {Terms} terms */
export function schedule(terms) {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  return panel(
    { title: t("section.schedule"), about: t("section.schedule.about", { zone }) },
    grid(timeField(terms, "visible_at"), timeField(terms, "starts_at"), timeField(terms, "ends_at")),
  );
}

/**
 * Its hint repeats the time in UTC, which shows up a wrong zone or a change of the clocks.
 *
 * @param {Terms} terms
 * @param {Term} term
 */
function timeField(terms, term) {
  const field = textField(terms, term, { ...describe(term), kind: kinds.time, onEdit: echo });
  function echo() {
    const utc = terms[term] && formatTime(terms[term], { dateStyle: "medium", timeStyle: "short", timeZone: "UTC" });
    setText(/** @type {Element} */ (field.querySelector(".hint")), utc ? `${utc} UTC` : describe(term).hint);
  }
  echo();
  return field;
}

/** @param {Terms} terms */
export function limits(terms) {
  const choices = { any: t("callers.any"), server: t("callers.server") };
  return panel(
    { title: t("section.limits") },
    grid(
      termField(terms, "hold_seconds", kinds.count, "600"),
      termField(terms, "max_hold_seconds", kinds.count, "3600"),
      termField(terms, "per_buyer", kinds.limit),
      termField(terms, "orders_per_second", kinds.limit, t("unlimited")),
      selectField(terms, "callers", { ...describe("callers"), choices }),
    ),
  );
}

/** @param {Terms} terms */
export function entry(terms) {
  const rules = terms.entry ?? {};
  const switches = { entry: terms.entry !== undefined };
  /** @param {Term} term */
  const rule = (term) => ({ ...describe(term), name: `entry.${term}` });
  const choices = { none: t("challenge.none"), work: t("challenge.work"), sum: t("challenge.sum") };
  const workBits = textField(rules, "work_bits", {
    ...rule("work_bits"),
    kind: kinds.count,
    attributes: { placeholder: 18 },
  });
  const details = grid(
    checkField(rules, "queue", rule("queue")),
    textField(rules, "pass_seconds", { ...rule("pass_seconds"), kind: kinds.count, attributes: { placeholder: 120 } }),
    selectField(rules, "challenge", { ...rule("challenge"), choices, onEdit: update }),
    workBits,
  );
  function update() {
    terms.entry = switches.entry ? rules : undefined;
    details.hidden = !switches.entry;
    workBits.hidden = rules.challenge !== "work";
  }
  update();
  return panel(
    { title: t("section.entry") },
    checkField(switches, "entry", { ...describe("entry"), onEdit: update }),
    details,
  );
}

/** @param {Terms} terms @param {string[]} regions */
export function regionWeights(terms, regions) {
  const weights = terms.regions ?? {};
  function onEdit() {
    terms.regions = Object.values(weights).some((weight) => weight !== undefined) ? weights : undefined;
  }
  const fields = regions.map((region) =>
    textField(weights, region, { label: region, name: `regions.${region}`, kind: kinds.count, onEdit }),
  );
  return panel({ title: t("section.regions"), about: t("section.regions.about") }, grid(fields));
}
