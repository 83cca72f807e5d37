/** @import { Live, Queue } from "../types.js" */
import { t } from "../text/index.js";
import { panel } from "../ui/parts.js";
import { lines } from "./charts.js";

/** Polls come about a second apart, so a reading stands for the seconds just after it too. */
const READING_LASTS = 3;

/** The API gives the queue only as it is now, so its chart is of the readings that this page has had. */
export class QueueHistory {
  /**
   * By the time of the last second in each answer.
   *
   * @type {Map<string, Queue | null>}
   */
  #readings = new Map();

  /** @param {Live} live */
  panel({ seconds, queue }) {
    const readings = seconds.map(({ at }, index) =>
      index === seconds.length - 1 ? queue : (this.#readings.get(at) ?? null),
    );
    this.#readings = new Map(seconds.map(({ at }, index) => [at, readings[index]]));
    if (!queue) return null;
    const bridged = readings.map((_, at) =>
      readings.slice(Math.max(0, at + 1 - READING_LASTS), at + 1).findLast(Boolean),
    );
    const series = /** @type {const} */ (["waiting", "admitted"]).map((state) => ({
      series: state,
      label: t(`queue.${state}`),
      values: bridged.map((reading) => reading?.[state] ?? null),
    }));
    return panel({ title: t("queue"), about: t("queue.about") }, lines({ label: t("queue"), series }));
  }
}
