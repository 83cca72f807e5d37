// The life of a page: it loads, keeps itself up to date, and starts over when the language or the buyer changes.

import { fill, h } from "../shared/dom.js";
import { poll } from "../shared/poll.js";
import { unlessAborted } from "./abort.js";
import { everySecond, startClock } from "./clock.js";
import { patch } from "./patch.js";
import { acceptHandover, currentSession, forgetSession, loadSession, sessionEvents, shopName } from "./session.js";
import { t } from "./text.js";
import { footer, header } from "./views/frame.js";
import { deadEnd, loading, notice } from "./views/messages.js";

/** @typedef {import("../shared/dom.js").Child} Child */
/** @typedef {import("../shared/http.js").Problem} Problem */

/** @param {(page: Page) => unknown} begin Runs again at each start. */
export function startPage(begin) {
  let life = new AbortController();

  /** @param {string} [focusSelector] What takes the focus, once the page has it. */
  function start(focusSelector) {
    life.abort();
    life = new AbortController();
    const page = new Page(life.signal, () => start(".language-switch"), focusSelector);
    unlessAborted(Promise.resolve(begin(page)));
  }

  sessionEvents.addEventListener("change", () => start("[data-focus]"));
  addEventListener("hashchange", () => acceptHandover() && start());
  addEventListener("pageshow", (event) => {
    if (!event.persisted) return;
    forgetSession();
    start();
  });
  addEventListener("click", ignoreSecondClick, { capture: true });
  acceptHandover();
  start();
}

export class Page {
  #header = h("header", { class: "site-header" });
  #banner = h("div", { class: "banner", role: "status" });
  #main = h("main", { id: "main" });
  /** @type {() => Child} */
  #view = loading;
  #offline = false;
  #changeLanguage;
  #focusSelector;

  /**
   * @param {AbortSignal} signal Aborts when the page starts over.
   * @param {() => void} changeLanguage
   * @param {string} [focusSelector]
   */
  constructor(signal, changeLanguage, focusSelector) {
    this.signal = signal;
    this.#changeLanguage = changeLanguage;
    this.#focusSelector = focusSelector;
    this.clockIsSet = unlessAborted(startClock(signal, (problem) => this.#report(problem)));
    this.session = loadSession(signal);
    unlessAborted(this.session).then(() => this.redraw());
    fill(document.body, this.#header, this.#banner, this.#main, footer());
    everySecond(() => document.hidden || this.redraw(), signal);
    this.redraw();
  }

  /** @param {() => Child} view Is drawn now, every second, and on `redraw`. */
  show(view) {
    this.#view = view;
    this.redraw();
  }

  /**
   * Shows what `load` gives, and loads it again from time to time. An outage leaves the last of it on the screen.
   *
   * @template Data
   * @param {object} options
   * @param {() => Promise<Data>} options.load
   * @param {(data: Data) => Child} options.view
   * @param {number} options.everyMs
   * @param {(data: Data) => boolean} [options.isFinal]
   * @param {AbortSignal} [options.signal]
   */
  watch({ load, view, everyMs, isFinal, signal = this.signal }) {
    const refresh = async () => {
      const [data] = await Promise.all([load(), this.clockIsSet]);
      signal.throwIfAborted();
      this.#offline = false;
      this.show(() => view(data));
      return !isFinal?.(data);
    };
    return poll(refresh, { everyMs, signal, onProblem: (problem) => this.#report(problem) });
  }

  redraw() {
    if (this.signal.aborted) return;
    const hadFocus = this.#main.contains(document.activeElement);
    patch(this.#header, header(this.signal, this.#changeLanguage));
    patch(this.#banner, this.#bannerNotice());
    patch(this.#main, this.#view());
    if (hadFocus && !this.#main.contains(document.activeElement)) this.#focusSelector = "[data-focus]";
    this.#placeFocus();
    const subject = this.#main.querySelector("[data-title]") ?? this.#main.querySelector("h1");
    const title = [...new Set([subject?.textContent, shopName()])].filter(Boolean).join(" · ");
    if (document.title !== title) document.title = title;
  }

  /** @param {Problem} problem */
  #report(problem) {
    this.#offline = problem.transient;
    this.show(problem.transient ? this.#view : () => deadEnd(problem.code));
  }

  #bannerNotice() {
    if (this.#offline) return notice("warn", t("site.offline"));
    return currentSession()?.lapsed && notice("info", t("refusal.unauthenticated"));
  }

  /** Focus that lost its element goes to the next thing to read, unless the buyer has since put it elsewhere. */
  #placeFocus() {
    if (document.activeElement !== document.body) this.#focusSelector = undefined;
    // Of several, the last is the most particular: a question, say, below the page's heading.
    const target = this.#focusSelector && [...document.querySelectorAll(this.#focusSelector)].at(-1);
    if (!(target instanceof HTMLElement)) return;
    target.focus();
    this.#focusSelector = undefined;
  }
}

/**
 * The second half of a double click would land on whichever button has taken the first one's place.
 *
 * @param {MouseEvent} event
 */
function ignoreSecondClick(event) {
  if (event.detail < 2 || !(event.target instanceof Element && event.target.closest(".action"))) return;
  event.preventDefault();
  event.stopPropagation();
}
