/** @import { Page, Terms, Visit } from "../types.js" */
import { readTerms } from "../api.js";
import { Draft } from "../editor/draft.js";
import { saleEditor } from "../editor/editor.js";
import { links } from "../links.js";
import { t } from "../text/index.js";
import { pageHeader } from "../ui/parts.js";

/**
 * A sale from nothing, or the next round of the one in `follows`.
 *
 * @param {Visit} visit
 * @returns {Page}
 */
export function newSalePage({ query, signal }) {
  const follows = query.get("follows") ?? undefined;
  const title = follows ? t("round.title", { sale: follows }) : t("sales.new");
  const start = async () => new Draft(follows ? await nextRound(follows) : { items: [{}] });
  const content = [
    pageHeader({ title, about: follows ? t("round.about") : t("editor.about") }),
    saleEditor(links.newSale(follows), start, signal),
  ];
  return { title, section: "sales", content };
}

/**
 * What the API would inherit, spelled out so that the operator can see and change it.
 *
 * @param {string} follows
 * @returns {Promise<Terms>}
 */
async function nextRound(follows) {
  const { starts_at, ends_at, visible_at, items, ...kept } = (await readTerms(follows)).terms;
  return { ...kept, follows, items: items.map((item) => ({ ...item, stock: 0 })) };
}
