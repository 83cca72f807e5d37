// Gets a pass, through the sale's challenge and queue. The ticket and the pass are saved, so a reload loses neither.

import { Problem } from "../../shared/http.js";
import { retry, sleepAsTold } from "../../shared/poll.js";
import { stored } from "../../shared/storage.js";
import { askForPass } from "../api.js";
import { secondsUntil } from "../clock.js";

/** @typedef {{ id: string } & ({ kind: "work", bits: number } | { kind: "sum", image: string })} Challenge */
/** @typedef {{ pass: string, expires_at: string }} Pass */

/**
 * @typedef {object} Guide What takes the buyer through it.
 * @property {AbortSignal} signal
 * @property {(challenge: Challenge, afterWrongAnswer: boolean) => Promise<string | undefined>} solve Gives the
 *   solution, or nothing to ask for another challenge.
 * @property {(position: number) => void} onPosition
 * @property {(problem: Problem) => void} onProblem Hears of each failure that is tried again.
 */

export class Entry {
  #saleId;
  #buyer;
  /** @type {ReturnType<typeof stored<(Pass & { admittedWith?: string }) | { ticket: string }>>} */
  #saved;

  /** @param {import("./flow.js").Wish} wish */
  constructor({ saleId, buyer }) {
    this.#saleId = saleId;
    this.#buyer = buyer;
    this.#saved = stored(`entry.${JSON.stringify([saleId, buyer])}`);
  }

  /** The buyer's pass, while it is good. */
  get pass() {
    const saved = this.#saved.get();
    return saved && "pass" in saved && secondsUntil(saved.expires_at) > 0 ? saved : undefined;
  }

  get ticket() {
    const saved = this.#saved.get();
    return saved && "ticket" in saved ? saved.ticket : undefined;
  }

  forget() {
    this.#saved.set(null);
  }

  /** Gives up the pass but not the place, so that asking again brings a new one. */
  returnToQueue() {
    const saved = this.#saved.get();
    if (saved && "pass" in saved) this.#saved.set(saved.admittedWith ? { ticket: saved.admittedWith } : null);
  }

  /** @param {Guide} guide */
  async obtainPass(guide) {
    const { signal, onPosition } = guide;
    // Another tab may get the pass first.
    while (!this.pass) {
      const answer = await this.#ask(guide);
      this.#saved.set({ ...answer.body, admittedWith: this.ticket });
      if (answer.status === 200) return;
      onPosition(answer.body.position);
      await sleepAsTold(answer, signal);
    }
  }

  /**
   * Asks until the answer is a pass or a place in the queue.
   *
   * @param {Guide} guide
   */
  async #ask({ signal, solve, onProblem }) {
    /** @type {string | undefined} */
    let solution;
    const ask = () => askForPass(this.#saleId, { buyer: this.#buyer, ticket: this.ticket, solution }, signal);
    for (;;) {
      try {
        return await retry(ask, { signal, onProblem });
      } catch (error) {
        if (!(error instanceof Problem) || error.code === "unauthenticated") throw error;
        if (error.code === "challenge_required") {
          solution = await solve(error.body.challenge, solution !== undefined);
          continue;
        }
        const ticketIsStale = error.body.field === "ticket" && this.ticket;
        this.forget();
        if (!ticketIsStale) throw error;
      }
    }
  }
}
