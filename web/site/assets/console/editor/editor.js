// The form that creates a sale or edits one.

/** @import { Cluster, Visit } from "../types.js" */
import { h } from "../../shared/dom.js";
import { createSale, readCluster, readTerms, replaceTerms } from "../api.js";
import { links, navigate } from "../links.js";
import { announceChange } from "../sale/announce.js";
import { t } from "../text/index.js";
import { button } from "../ui/button.js";
import { ask } from "../ui/dialog.js";
import { form } from "../ui/form.js";
import { hasCode, invalid } from "../ui/problem.js";
import { remote } from "../ui/remote.js";
import { Draft, drafts } from "./draft.js";
import { itemsEditor } from "./items.js";
import { basics, entry, limits, regionWeights, schedule } from "./sections.js";

const SKUS_NAMED = 10;

/** @param {string} id @param {Visit} visit */
export function termsTab(id, { signal }) {
  async function start() {
    const base = await readTerms(id);
    return new Draft(base.terms, id, base);
  }
  return saleEditor(links.sale(id, "terms"), start, signal);
}

/**
 * @param {string} address Where the form is.
 * @param {() => Promise<Draft>} start Makes a draft, unless there is one to go on with.
 * @param {AbortSignal} signal
 */
export function saleEditor(address, start, signal) {
  const kept = drafts.get(address);
  const load = () => Promise.all([kept?.edited ? kept : start(), readCluster()]);
  return remote({ load, draw: ([draft, cluster]) => editorForm(address, draft, regionsOf(cluster)), signal }).element;
}

/** @param {Cluster} cluster */
function regionsOf({ groups }) {
  return [...new Set(groups.flatMap(({ region }) => region ?? []))];
}

/** @param {string} address @param {Draft} draft @param {string[]} regions */
function editorForm(address, draft, regions) {
  drafts.set(address, draft);
  const items = itemsEditor(draft);

  /** @param {string} link */
  function leaveFor(link) {
    drafts.delete(address);
    navigate(link);
  }
  async function save() {
    const sale = await (draft.base ? replaceTerms(draft.id, draft.terms, draft.base) : create(draft));
    announceChange(sale, t(draft.base ? "editor.saved" : "editor.created"));
    leaveFor(draft.base ? address : links.sale(sale.id, "items"));
  }
  async function askOrSave() {
    if (await mayDrop(draft.droppedSkus)) await save();
  }
  function discard() {
    const action = () => leaveFor(address);
    if (!draft.edited) return action();
    ask({ title: t("discard.ask"), submit: t("discard"), look: "danger", action }, h("p", {}, t("discard.effect")));
  }

  const submit = t(draft.base ? "editor.save" : "editor.create");
  return form(
    { submit, action: askOrSave, layout: "long", beside: button(t("discard"), discard, "quiet"), reveal: items.reveal },
    draft.edited && h("p", { class: "notice info" }, t("editor.resumed")),
    basics(draft),
    schedule(draft.terms),
    items.element,
    limits(draft.terms),
    entry(draft.terms),
    regions.length > 1 && regionWeights(draft.terms, regions),
  );
}

/** @param {Draft} draft */
async function create({ id, terms }) {
  try {
    return await createSale(id, terms);
  } catch (error) {
    throw hasCode(error, "precondition_failed") ? invalid("sale", t("editor.idTaken")) : error;
  }
}

/**
 * Asks before items are taken off sale.
 *
 * @param {(string | undefined)[]} skus
 */
async function mayDrop(skus) {
  if (skus.length === 0) return true;
  const sample = skus.slice(0, SKUS_NAMED).join(", ") + (skus.length > SKUS_NAMED ? ", …" : "");
  // The save itself comes afterwards, so that a refusal shows in the form and not in this dialog.
  const options = { title: t("drop.ask", { count: skus.length }), submit: t("drop"), action() {} };
  return ask({ ...options, look: "danger" }, h("p", {}, h("code", {}, sample)));
}
