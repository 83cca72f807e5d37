/**
 * A controller for a part of some work, which is also aborted when the whole is.
 *
 * @param {AbortSignal} whole
 */
export function partOf(whole) {
  const part = new AbortController();
  if (whole.aborted) part.abort();
  whole.addEventListener("abort", () => part.abort(), { signal: part.signal });
  return part;
}

/**
 * Resolves when `work` is done or has been called off, which is no error.
 *
 * @template T
 * @param {Promise<T>} work
 */
export async function unlessAborted(work) {
  try {
    return await work;
  } catch (error) {
    if (!(error instanceof DOMException && error.name === "AbortError")) throw error;
  }
}
