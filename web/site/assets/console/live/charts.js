// SVG charts. The plot stretches to its box, so the labels around it are HTML, which keeps its size.
// A series' name is also the CSS class that colours it.

/** @import { Child } from "../../shared/dom.js" */
import { h, svg } from "../../shared/dom.js";
import { compact, sum } from "../format.js";
import { t } from "../text/index.js";

/** @typedef {{ series: string, label: string, values: (number | null)[] }} Series One value a second, oldest first. */
/** @typedef {{ label: string, series: Series[], describe?: (at: number) => string }} Chart */

const HEIGHT = 100;
const COLUMN_WIDTH = 0.76;

/** @param {Chart} chart */
export function stackedColumns(chart) {
  const stacks = chart.series[0].values.map((_, at) => chart.series.map(({ values }) => values[at] ?? 0));
  const top = roundTop(stacks.map(sum));
  const marks = chart.series.map(({ series }, layer) => {
    const blocks = stacks.map((stack, at) => {
      const [from, to] = [layer, layer + 1].map((layers) => heightOf(sum(stack.slice(0, layers)), top));
      return `M${at + (1 - COLUMN_WIDTH) / 2} ${from}V${to}h${COLUMN_WIDTH}V${from}z`;
    });
    return svg("path", { class: `area ${series}`, d: blocks.join("") });
  });
  return frame(chart, top, marks);
}

/**
 * A line breaks where it has no value.
 *
 * @param {Chart} chart
 */
export function lines(chart) {
  const top = roundTop(chart.series.flatMap(({ values }) => values.map((value) => value ?? 0)));
  const marks = chart.series.map(({ series, values }) => {
    const steps = values.map((value, at) => {
      if (value === null) return "";
      const point = `${at + 0.5} ${heightOf(value, top)}`;
      // The empty stroke leaves a dot where a value stands alone.
      return typeof values[at - 1] === "number" ? `L${point}` : `M${point}h0`;
    });
    return svg("path", { class: `line ${series}`, d: steps.join("") });
  });
  return frame(chart, top, marks);
}

/**
 * It only illustrates figures that stand beside it.
 *
 * @param {{ series: string, value: number }[]} parts
 * @param {number} whole What the full width stands for.
 */
export function stackedBar(parts, whole) {
  const widths = parts.map(({ value }) => (whole > 0 ? (100 * value) / whole : 0));
  const blocks = parts.map(({ series }, at) =>
    svg("rect", { class: `area ${series}`, x: sum(widths.slice(0, at)), width: widths[at], height: 1 }),
  );
  return svg(
    "svg",
    { class: "stacked-bar", viewBox: "0 0 100 1", preserveAspectRatio: "none", "aria-hidden": true },
    blocks,
  );
}

/** @param {{ series: string, label: string }[]} entries */
export function legend(entries) {
  return h(
    "ul",
    { class: "legend" },
    entries.map(({ series, label }) => h("li", { class: series }, label)),
  );
}

/** @param {Chart} chart @param {number} top @param {Child} marks */
function frame({ label, series, describe }, top, marks) {
  const seconds = series[0].values.length;
  const rules = [0, HEIGHT / 2, HEIGHT].map((y) => `M0 ${y}H${seconds}`).join("");
  const readouts =
    describe &&
    series[0].values.map((_, x) =>
      svg("rect", { class: "readout", x, width: 1, height: HEIGHT }, svg("title", {}, describe(x))),
    );
  const plot = svg(
    "svg",
    { viewBox: `0 0 ${seconds} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": label },
    svg("path", { class: "rules", d: rules }),
    marks,
    readouts,
  );
  return h(
    "div",
    { class: "chart" },
    axis("y-axis", [top, top / 2, 0].map(compact)),
    plot,
    axis("x-axis", [t("live.ago", { seconds }), t("live.ago", { seconds: seconds / 2 }), t("live.now")]),
    legend(series),
  );
}

/** @param {string} name @param {string[]} labels */
function axis(name, labels) {
  return h(
    "div",
    { class: name, "aria-hidden": true },
    labels.map((label) => h("span", {}, label)),
  );
}

/** @param {number} value @param {number} top */
function heightOf(value, top) {
  return HEIGHT * (1 - value / top);
}

/**
 * A round number that no value exceeds, and whose half is whole.
 *
 * @param {number[]} values
 */
function roundTop(values) {
  const highest = Math.max(2, ...values);
  const power = 10 ** Math.floor(Math.log10(highest));
  const tops = [1, 1.6, 2, 3, 4, 6, 8, 10].map((step) => Math.round(step * power));
  return Math.min(...tops.filter((top) => top >= highest && top % 2 === 0));
}
