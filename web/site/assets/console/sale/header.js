/** @import { Child } from "../../shared/dom.js" */
/** @import { Sale } from "../types.js" */
import { h } from "../../shared/dom.js";
import { readSale, stepSale } from "../api.js";
import { minute } from "../format.js";
import { links } from "../links.js";
import { t } from "../text/index.js";
import { button, linkButton } from "../ui/button.js";
import { ask } from "../ui/dialog.js";
import { badge, pageHeader, statusBadge } from "../ui/parts.js";
import { remote } from "../ui/remote.js";
import { announceChange } from "./announce.js";

/**
 * Keeps the header from blinking between a sale's tabs.
 *
 * @type {Sale | undefined}
 */
let lastShown;

/** @param {string} id @param {AbortSignal} signal */
export function saleHeader(id, signal) {
  const known = () => (lastShown?.id === id ? lastShown : undefined);
  /** @param {Child} [badges] */
  const bare = (badges) => pageHeader({ title: known()?.name ?? id, badges, about: h("code", {}, id) });
  /** @param {Sale} sale */
  function draw(sale) {
    lastShown = sale;
    return header(sale, () => view.refresh());
  }
  const view = remote({
    load: () => readSale(id, { limit: 0 }),
    draw,
    placeholder: lastShown?.id === id ? draw(lastShown) : bare(),
    drawProblem: () => bare(known() && badge(t("status.unknown"), "bad")),
    everyMs: 3000,
    signal,
  });
  return view.element;
}

/** @param {Sale} sale @param {() => void} onChange */
function header({ id, name, status, test, starts_at, ends_at, follows }, onChange) {
  const pausing = button(t("pause"), () => askToStep(id, "pause", onChange));
  const resuming = button(t("resume"), () => askToStep(id, "resume", onChange), "primary");
  return pageHeader({
    title: name,
    badges: [statusBadge(status), test && badge(t("term.test"), "info")],
    about: [
      h("code", {}, id),
      starts_at && h("span", {}, t("sale.from", { time: minute(starts_at) })),
      ends_at && h("span", {}, t("sale.until", { time: minute(ends_at) })),
      follows && h("a", { href: links.sale(follows) }, t("sale.follows", { sale: follows })),
    ],
    actions: [
      status !== "ended" && (status === "paused" ? resuming : pausing),
      linkButton(t("round.next"), links.newSale(id)),
    ],
  });
}

/** @param {string} id @param {"pause" | "resume"} step @param {() => void} onDone */
function askToStep(id, step, onDone) {
  async function action() {
    announceChange(await stepSale(id, step), t(`${step}.done`));
    onDone();
  }
  const look = step === "pause" ? "danger" : "primary";
  ask({ title: t(`${step}.ask`), submit: t(step), look, action }, h("p", {}, t(`${step}.effect`)));
}
