// Where a buyer is in cancelling an order. They are asked first, since the units may be gone a second later.

import { Problem } from "../../shared/http.js";
import { retry } from "../../shared/poll.js";
import { cancelOrder } from "../api.js";

/** @typedef {import("../api.js").Order} Order */

export class Cancellation {
  /** @type {"unasked" | "asked" | "sending"} */
  step = "unasked";
  /** @type {Problem | null} */
  problem = null;
  /** @type {Order | undefined} */
  #answer;
  #orderId;
  #page;

  /**
   * @param {string} orderId
   * @param {import("../page.js").Page} page
   */
  constructor(orderId, page) {
    this.#orderId = orderId;
    this.#page = page;
  }

  /** @param {Order} polled May have been read before the cancellation. */
  newest(polled) {
    return this.#answer && this.#answer.version > polled.version ? this.#answer : polled;
  }

  /** @param {Cancellation["step"]} step */
  goTo(step) {
    this.step = step;
    this.#page.redraw();
  }

  async send() {
    const { signal } = this.#page;
    this.problem = null;
    this.goTo("sending");
    try {
      this.#answer = await retry(() => cancelOrder(this.#orderId, signal), { signal });
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      this.problem = error;
      this.#answer = error.body.order;
    }
    this.goTo("unasked");
  }
}
