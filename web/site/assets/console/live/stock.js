// Where the units are: by state, for each region and shard.

/** @import { Live, ShardStock, Units } from "../types.js" */
/** @import { Column } from "../ui/table.js" */
import { count, sum } from "../format.js";
import { t } from "../text/index.js";
import { badge, panel } from "../ui/parts.js";
import { table } from "../ui/table.js";
import { legend, stackedBar } from "./charts.js";

/** @typedef {{ name: string, level: "total" | "shard", units: Units, whole: number }} Row */

const STATES = /** @type {const} */ (["sold", "held", "available"]);

/**
 * A sum that lacks a shard is unknown, not smaller.
 *
 * @param {ShardStock[]} shards
 * @returns {Units}
 */
export function totalOf(shards) {
  /** @param {keyof Units} state */
  const total = (state) =>
    shards.some((shard) => shard[state] === null) ? null : sum(shards.map((shard) => shard[state] ?? 0));
  return { available: total("available"), held: total("held"), sold: total("sold") };
}

/** @param {Units} units */
const sizeOf = (units) => sum(STATES.map((state) => units[state] ?? 0));

/** @param {Live} live */
export function stockPanel({ shards, stock, in_transit }) {
  /** @type {Row} */
  const all = { name: t("live.allShards"), level: "total", units: totalOf(shards), whole: stock };
  /** @type {Column<Row>[]} */
  const figures = STATES.map((state) => ({
    title: t(`units.${state}`),
    kind: "number",
    cell: (row) => count(row.units[state]),
  }));
  return panel(
    {
      title: t("live.stock"),
      about: t("live.stock.about", { stock, moving: count(in_transit) }),
      aside: legend(STATES.map((state) => ({ series: state, label: t(`units.${state}`) }))),
    },
    table({
      rows: [all, ...rowsByRegion(shards, stock)],
      rowClass: (row) => row.level,
      columns: [
        { title: t("live.where"), cell: (row) => row.name },
        { title: t("live.share"), kind: "bar", cell: bar },
        ...figures,
      ],
    }),
  );
}

/** @param {ShardStock[]} shards @param {number} stock @returns {Row[]} */
function rowsByRegion(shards, stock) {
  // Shards share one scale, so that a bar grows as units move to it.
  const largest = Math.max(...shards.map(sizeOf));
  return [...new Set(shards.map(({ region }) => region))].flatMap((region) => {
    const members = shards.filter((shard) => shard.region === region);
    /** @type {Row[]} */
    const rows = members.map((units) => ({
      name: t("shard", { number: units.shard }),
      level: "shard",
      units,
      whole: largest,
    }));
    if (region)
      rows.unshift({ name: t("live.region", { region }), level: "total", units: totalOf(members), whole: stock });
    return rows;
  });
}

/** @param {Row} row */
function bar({ units, whole, level }) {
  if (units.available === null) return badge(t(level === "shard" ? "live.unreachable" : "live.incomplete"), "bad");
  return stackedBar(
    STATES.map((state) => ({ series: state, value: units[state] ?? 0 })),
    whole,
  );
}
