// Keeps JSON values in the browser. Where storage is forbidden or full, they last as long as the page.

/** @type {Map<string, unknown>} */
const unsaved = new Map();

/**
 * @template T
 * @param {string} name
 * @param {"localStorage" | "sessionStorage"} [area] The second is for one tab, until it closes.
 * @returns {{ get(): T | null, set(value: T | null): void }} Setting null removes the value.
 */
export function stored(name, area = "localStorage") {
  const key = `stockade.${name}`;
  return {
    get() {
      if (unsaved.has(key)) return unsaved.get(key);
      try {
        return JSON.parse(window[area].getItem(key) ?? "null");
      } catch {
        return null;
      }
    },
    set(value) {
      try {
        if (value === null) window[area].removeItem(key);
        else window[area].setItem(key, JSON.stringify(value));
        unsaved.delete(key);
      } catch {
        unsaved.set(key, value);
      }
    },
  };
}
