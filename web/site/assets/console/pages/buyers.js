/** @import { Page, Visit } from "../types.js" */
import { listBlocked } from "../api.js";
import { askToBlock, askToResetPassword, buyerField, unblock } from "../buyer-steps.js";
import { t } from "../text/index.js";
import { rowButton } from "../ui/button.js";
import { form } from "../ui/form.js";
import { Pager } from "../ui/pager.js";
import { columns, pageHeader, panel } from "../ui/parts.js";
import { remote } from "../ui/remote.js";
import { table } from "../ui/table.js";

/** @param {Visit} visit @returns {Page} */
export function buyersPage({ signal }) {
  const pager = new Pager(25, () => blocked.refresh());
  const blocked = remote({
    load: () => listBlocked(pager.byCursor),
    draw: ({ buyers, next }, refresh) => [blockedTable(buyers, refresh), pager.cursorControls(next)],
    everyMs: 5000,
    signal,
  });
  const title = t("nav.buyers");
  const content = [
    pageHeader({ title, about: t("buyers.about") }),
    columns(blockPanel(blocked.refresh), resetPanel()),
    panel({ title: t("buyers.blocked") }, blocked.element),
  ];
  return { title, section: "buyers", content };
}

/** @param {() => void} onChange */
function blockPanel(onChange) {
  const values = { buyer: "" };
  const action = () => askToBlock(values.buyer, onChange);
  return panel(
    { title: t("block.title"), about: t("block.about") },
    form({ submit: t("block"), look: "danger", layout: "inline", action }, buyerField(values)),
  );
}

function resetPanel() {
  const values = { buyer: "" };
  const action = () => askToResetPassword(values.buyer);
  const field = buyerField(values, { placeholder: "stockade:name@example.com" });
  return panel(
    { title: t("reset.title"), about: t("reset.about") },
    form({ submit: t("reset"), look: "", layout: "inline", action }, field),
  );
}

/** @param {string[]} buyers @param {() => void} onChange */
function blockedTable(buyers, onChange) {
  /** @param {string} buyer */
  const unblockButton = (buyer) => rowButton(t("unblock"), buyer, () => unblock(buyer).then(onChange));
  return table({
    rows: buyers,
    empty: t("buyers.noneBlocked"),
    columns: [
      { title: t("buyer"), cell: (buyer) => buyer },
      { title: t("actions"), kind: "action", cell: unblockButton },
    ],
  });
}
