// A sale as it happens, over the whole cluster.

/** @import { Live, Visit } from "../types.js" */
import { readLive } from "../api.js";
import { count, measure, percent, sum } from "../format.js";
import { t } from "../text/index.js";
import { columns, stats } from "../ui/parts.js";
import { remote } from "../ui/remote.js";
import { QueueHistory } from "./queue.js";
import { stockPanel, totalOf } from "./stock.js";
import { answersPanel, latencyPanel, ratePanel } from "./traffic.js";

/** @param {string} id @param {Visit} visit */
export function liveTab(id, { signal }) {
  const queue = new QueueHistory();
  /** @param {Live} live */
  const draw = (live) => [
    headline(live),
    columns(ratePanel(live.seconds), latencyPanel(live.seconds)),
    stockPanel(live),
    columns(answersPanel(live.seconds), queue.panel(live)),
  ];
  return remote({ load: () => readLive(id), draw, everyMs: 1000, signal }).element;
}

/** @param {Live} live */
function headline({ seconds, routers, shards, stock, queue }) {
  const latest = seconds[seconds.length - 1];
  const units = totalOf(shards);
  const lastMinute = sum(seconds.map(({ answers }) => answers.created ?? 0));
  /** @param {"sold" | "held" | "available"} state */
  function unitsStat(state) {
    const value = units[state];
    const note = value === null ? t("live.incomplete") : t("live.ofStock", { share: percent(value / (stock || 1)) });
    return { label: t(`units.${state}`), value: count(value), note };
  }
  const waiting = queue && {
    label: t("queue.waiting"),
    value: count(queue.waiting),
    note: t("queue.admittedNow", { count: queue.admitted }),
  };
  return stats([
    {
      label: t("live.rate"),
      value: count(latest.answers.created ?? 0),
      note: t("live.lastMinute", { count: lastMinute }),
    },
    { label: t("live.slowest"), value: measure(latest.p99_ms, "unit.ms"), note: t("live.routers", { count: routers }) },
    unitsStat("sold"),
    unitsStat("held"),
    unitsStat("available"),
    ...(waiting ? [waiting] : []),
  ]);
}
