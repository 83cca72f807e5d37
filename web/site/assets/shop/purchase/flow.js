// Where a buyer is on the way from an item to an order. `panel.js` draws it.

import { Problem } from "../../shared/http.js";
import { poll } from "../../shared/poll.js";
import { partOf, unlessAborted } from "../abort.js";
import { listOrders } from "../api.js";
import { orderLink } from "../links.js";
import { placeOrder, unfinishedQuantity } from "./attempt.js";
import { Entry } from "./entry.js";
import { solveInWorker } from "./work.js";

/** @typedef {{ saleId: string, sku: string, buyer: string }} Wish Who wants what. */

/**
 * @typedef {{ name: "offer" | "checking" | "ordering" }
 *   | { name: "sum", id: string, image: string, wasWrong: boolean, answer: (digits?: string) => void }
 *   | { name: "queue", position: number }} Step
 */

export class Purchase {
  /** @type {Step} */
  step = { name: "offer" };
  /** @type {Problem | null} Why the last try ended, or, while it is transient, why this one is slow. */
  problem = null;
  /** @type {import("../api.js").Order | undefined} One that the buyer has yet to pay, in this sale. */
  unpaidOrder;
  quantity = 1;
  /** Whether this page has got a pass, so that it can tell the buyer when that runs out. */
  wasAdmitted = false;
  /** The sale was paused during the buyer's turn in its queue. */
  keepsTurn = false;
  #page;
  #running = new AbortController();

  /**
   * @param {Wish} wish
   * @param {import("../page.js").Page} page
   */
  constructor(wish, page) {
    this.wish = wish;
    this.entry = new Entry(wish);
    this.#page = page;
  }

  /** Takes up whatever a reload has interrupted. */
  resume() {
    const quantity = unfinishedQuantity(this.wish);
    if (quantity) this.buy(quantity);
    else if (this.entry.ticket) this.enter();
    this.#watchUnpaidOrder();
  }

  enter() {
    this.#run(async (signal) => {
      await this.#obtainPass(signal);
      this.wasAdmitted = true;
      this.#goTo({ name: "offer" });
    });
  }

  /**
   * After a pause, the queue gives those whom it had admitted their whole time again.
   *
   * @param {import("../api.js").Sale} sale
   */
  follow(sale) {
    if (sale.status === "paused") {
      this.keepsTurn ||= Boolean(sale.entry?.queue && this.entry.pass);
    } else if (this.keepsTurn) {
      this.keepsTurn = false;
      this.entry.returnToQueue();
      this.enter();
    }
  }

  leave() {
    this.#running.abort();
    this.entry.forget();
    this.#goTo({ name: "offer" });
  }

  /**
   * @param {number} quantity
   * @param {{ needsPass?: boolean }} [sale] Whether it wants a pass that is to be had for the asking.
   */
  buy(quantity, { needsPass = false } = {}) {
    this.quantity = quantity;
    this.#run(async (signal) => {
      if (needsPass) await this.#obtainPass(signal);
      this.#goTo({ name: "ordering" });
      const request = { quantity, pass: this.entry.pass?.pass };
      const order = await placeOrder(this.wish, request, { signal, onProblem: (problem) => this.#report(problem) });
      location.assign(orderLink(order.id));
    });
  }

  /** @param {(signal: AbortSignal) => Promise<void>} steps A refusal in them leads back to the offer. */
  async #run(steps) {
    if (this.step.name !== "offer") return;
    this.#running = partOf(this.#page.signal);
    try {
      await unlessAborted(steps(this.#running.signal));
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      if (error.code === "pass_required") this.entry.forget();
      if (error.code === "not_enough") this.quantity = error.body.available ?? 1;
      this.step = { name: "offer" };
      this.#report(error);
    }
  }

  /** @param {AbortSignal} signal */
  #obtainPass(signal) {
    this.wasAdmitted = false;
    this.#goTo({ name: "checking" });
    return this.entry.obtainPass({
      signal,
      solve: (challenge, wasWrong) => this.#solve(challenge, wasWrong, signal),
      onPosition: (position) => this.#goTo({ name: "queue", position }),
      onProblem: (problem) => this.#report(problem),
    });
  }

  /**
   * @param {import("./entry.js").Challenge} challenge
   * @param {boolean} wasWrong
   * @param {AbortSignal} signal
   */
  async #solve(challenge, wasWrong, signal) {
    if (challenge.kind === "work") {
      this.#goTo({ name: "checking" });
      return solveInWorker(challenge, signal);
    }
    const { id, image } = challenge;
    const digits = await new Promise((answer) => this.#goTo({ name: "sum", id, image, wasWrong, answer }));
    this.#goTo({ name: "checking" });
    return digits && `${id}.${digits}`;
  }

  #watchUnpaidOrder() {
    const { signal } = this.#page;
    const look = async () => {
      [this.unpaidOrder] = await listOrders(this.wish.saleId, { status: "held" }, signal);
      this.#page.redraw();
      return this.unpaidOrder !== undefined;
    };
    poll(look, { everyMs: 15_000, signal });
  }

  /** @param {Step} step */
  #goTo(step) {
    this.step = step;
    this.#report(null);
  }

  /** @param {Problem | null} problem */
  #report(problem) {
    this.problem = problem;
    this.#page.redraw();
  }
}
