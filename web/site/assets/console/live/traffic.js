// What buyers were told in the last minute, and how soon.

/** @import { Second } from "../types.js" */
import { h } from "../../shared/dom.js";
import { count, measure, percent, sum, timeOfDay } from "../format.js";
import { phraseOr, t } from "../text/index.js";
import { named, panel } from "../ui/parts.js";
import { table } from "../ui/table.js";
import { lines, stackedBar, stackedColumns } from "./charts.js";

const OUTCOMES = /** @type {const} */ (["created", "replayed", "refused", "failed"]);
const FAILURES = ["unavailable", "overloaded", "outcome_unknown"];

/**
 * A refusal is the sale working as it should, and a failure is the cluster not keeping up.
 *
 * @param {string} code
 */
function outcomeOf(code) {
  if (code === "created" || code === "replayed") return code;
  return FAILURES.includes(code) ? "failed" : "refused";
}

/** @param {Second[]} seconds */
export function ratePanel(seconds) {
  const series = OUTCOMES.map((outcome) => ({
    series: outcome,
    label: t(`outcome.${outcome}`),
    values: seconds.map(({ answers }) =>
      sum(Object.entries(answers).map(([code, calls]) => (outcomeOf(code) === outcome ? calls : 0))),
    ),
  }));
  const title = t("live.rate");
  return panel({ title }, stackedColumns({ label: title, series, describe: readout(seconds, series, count) }));
}

/** @param {Second[]} seconds */
export function latencyPanel(seconds) {
  const series = [
    { series: "p50", label: t("live.p50"), values: seconds.map((second) => second.p50_ms) },
    { series: "p99", label: t("live.p99"), values: seconds.map((second) => second.p99_ms) },
  ];
  const title = t("live.latency");
  const describe = readout(seconds, series, (value) => measure(value, "unit.ms"));
  return panel({ title }, lines({ label: title, series, describe }));
}

/**
 * @param {Second[]} seconds
 * @param {import("./charts.js").Series[]} series
 * @param {(value: number | null) => string} write
 * @returns {(at: number) => string}
 */
function readout(seconds, series, write) {
  return (at) =>
    [timeOfDay(seconds[at].at), ...series.map(({ label, values }) => `${label}: ${write(values[at])}`)].join("\n");
}

/** @param {Second[]} seconds */
export function answersPanel(seconds) {
  const codes = new Set(seconds.flatMap(({ answers }) => Object.keys(answers)));
  const rows = [...codes].map((code) => ({ code, calls: sum(seconds.map(({ answers }) => answers[code] ?? 0)) }));
  const total = sum(rows.map(({ calls }) => calls));
  return panel(
    { title: t("live.answers"), about: t("live.answers.about") },
    table({
      rows: rows.sort((one, other) => other.calls - one.calls),
      empty: t("live.answers.none"),
      columns: [
        { title: t("live.answer"), cell: ({ code }) => named(phraseOr(`answer.${code}`, code), h("code", {}, code)) },
        {
          title: t("live.share"),
          kind: "bar",
          cell: ({ code, calls }) => stackedBar([{ series: outcomeOf(code), value: calls }], total),
        },
        { title: t("live.calls"), kind: "number", cell: ({ calls }) => count(calls) },
        { title: t("live.share"), kind: "number", cell: ({ calls }) => percent(calls / total) },
      ],
    }),
  );
}
