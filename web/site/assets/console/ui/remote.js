// A part of a page that shows what the server says, and nothing but the outage while the server says nothing.

/** @import { Child } from "../../shared/dom.js" */
/** @import { Problem } from "../../shared/http.js" */
import { h } from "../../shared/dom.js";

import { poll } from "../../shared/poll.js";
import { timeOfDay } from "../format.js";
import { t } from "../text/index.js";
import { button } from "./button.js";
import { morph } from "./morph.js";
import { explain } from "./problem.js";

const RETRY_MS = 1000;

/**
 * How to refresh each part that is waiting out an outage. When one is back the others need not wait any longer.
 *
 * @type {Set<() => void>}
 */
const waiting = new Set();

function retryAll() {
  for (const refresh of [...waiting]) refresh();
}

/**
 * @template Data
 * @param {object} options
 * @param {() => Promise<Data>} options.load
 * @param {(data: Data, refresh: () => void) => Child} options.draw
 * @param {AbortSignal} options.signal
 * @param {number} [options.everyMs] Without it, the data is read once.
 * @param {Child} [options.placeholder] What shows until the first answer.
 * @param {() => Child} [options.drawProblem] For a part whose neighbour already shows the outage.
 */
export function remote({ load, draw, signal, everyMs, placeholder = loading(), drawProblem }) {
  const element = h("div", { class: "stack" }, placeholder);
  let reading = new AbortController();
  let answeredAt = 0;

  function stop() {
    reading.abort();
    waiting.delete(refresh);
  }

  /** @param {Problem} problem */
  function onProblem(problem) {
    morph(element, drawProblem ? drawProblem() : outage(problem, answeredAt));
    if (problem.transient) waiting.add(refresh);
    else stop();
  }

  /** Reads again at once. An answer that is still on its way is dropped. */
  function refresh() {
    stop();
    if (signal.aborted) return;
    reading = new AbortController();
    const current = reading.signal;
    async function read() {
      const data = await load();
      current.throwIfAborted();
      answeredAt = Date.now();
      morph(element, draw(data, refresh));
      if (waiting.delete(refresh)) retryAll();
      return everyMs !== undefined;
    }
    poll(read, { everyMs: everyMs ?? RETRY_MS, signal: current, onProblem });
  }

  signal.addEventListener("abort", stop);
  refresh();
  return { element, refresh };
}

function loading() {
  return h("p", { class: "loading" }, t("loading"));
}

/**
 * @param {Problem} problem
 * @param {number} answeredAt 0 if there has been no answer.
 */
function outage(problem, answeredAt) {
  if (!problem.transient) return h("p", { class: "notice bad", role: "alert" }, explain(problem));
  const since = answeredAt ? t("outage.since", { time: timeOfDay(answeredAt) }) : t("outage.retrying");
  return h(
    "div",
    { class: "notice bad spread", role: "alert" },
    h("div", {}, h("strong", {}, explain(problem)), h("p", {}, since)),
    button(t("outage.retry"), retryAll),
  );
}
