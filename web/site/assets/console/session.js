// The admin key. It is kept for this tab only, so closing the tab signs out.

import { stored } from "../shared/storage.js";

class Session extends EventTarget {
  /** @type {ReturnType<typeof stored<string>>} */
  #key = stored("admin-key", "sessionStorage");

  get key() {
    return this.#key.get();
  }

  set key(key) {
    if (key === this.key) return;
    this.#key.set(key);
    this.dispatchEvent(new Event("change"));
  }
}

export const session = new Session();
