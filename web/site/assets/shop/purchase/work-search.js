import { BLOCK_BYTES, compress, initialState, pad } from "./sha256.js";

/** Enough for the hardest challenge over ten thousand times. */
const COUNTER_DIGITS = 12;
const ZERO = "0".charCodeAt(0);
const NINE = "9".charCodeAt(0);

/**
 * Counts up until the SHA-256 of `id`, a dot and the count begins with `bits` zero bits.
 *
 * @param {string} id
 * @param {number} bits Up to 32.
 */
export function findSolution(id, bits) {
  const text = new TextEncoder().encode(`${id}.${"0".repeat(COUNTER_DIGITS)}`);
  const message = pad(text);

  // The blocks before the counter never change, so they are hashed once.
  const fixedBytes = Math.floor((text.length - COUNTER_DIGITS) / BLOCK_BYTES) * BLOCK_BYTES;
  const fixedState = initialState();
  compress(fixedState, message, 0, fixedBytes);

  const state = initialState();
  for (;;) {
    state.set(fixedState);
    compress(state, message, fixedBytes, message.byteLength);
    if (Math.clz32(state[0]) >= bits) return new TextDecoder().decode(new Uint8Array(message.buffer, 0, text.length));
    countUp(message, text.length - 1);
  }
}

/**
 * @param {DataView} message
 * @param {number} lastDigit Where the decimal counter ends.
 */
function countUp(message, lastDigit) {
  let at = lastDigit;
  while (message.getUint8(at) === NINE) message.setUint8(at--, ZERO);
  message.setUint8(at, message.getUint8(at) + 1);
}
