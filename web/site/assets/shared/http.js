// Calls the API. Whatever goes wrong, short of the caller's own abort, is thrown as a `Problem`.

/** Twice the time in which the API answers an order call. */
const TIMEOUT_MS = 10_000;

export class Problem extends Error {
  /**
   * @param {number} status 0 when no answer came.
   * @param {Record<string, any>} body The problem+json, with members such as `field`, `orders` and `challenge`.
   * @param {number} [retryAfterMs]
   */
  constructor(status, body, retryAfterMs = 0) {
    super(body.detail ?? body.code);
    this.status = status;
    /** @type {string} The API's code, or `no_answer`, which includes a proxy's own error page. */
    this.code = body.code;
    this.body = body;
    this.retryAfterMs = retryAfterMs;
  }

  /** Whether the same request may succeed if it is simply sent again. */
  get transient() {
    return this.code === "no_answer" || this.status === 429 || this.status >= 500;
  }
}

/**
 * @typedef {object} Options
 * @property {unknown} [body] Sent as JSON, unless it is a `Blob`.
 * @property {Record<string, string>} [headers]
 * @property {AbortSignal} [signal]
 * @property {number} [timeoutMs]
 * @property {RequestCache} [cache]
 * @property {"json" | "blob"} [read] How to read a successful answer. Default: JSON.
 */

/** @typedef {{ status: number, body: any, headers: Headers, retryAfterMs: number }} Answer */

/**
 * @param {string} method
 * @param {string} path
 * @param {Options} [options]
 * @returns {Promise<Answer>} A 2xx answer. Its `body` is null for a 204.
 */
export async function request(method, path, options = {}) {
  const answer = await exchange(method, path, options);
  if (answer.status >= 300) throw new Problem(answer.status, answer.body, answer.retryAfterMs);
  return answer;
}

/**
 * @param {string} path
 * @param {Record<string, string | number | boolean | null | undefined>} parameters Unset and empty ones are left out.
 */
export function withQuery(path, parameters) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters)) {
    if (value !== undefined && value !== null && value !== "") query.set(name, String(value));
  }
  return String(query) ? `${path}?${query}` : path;
}

/**
 * @param {string} method
 * @param {string} path
 * @param {Options} options
 * @returns {Promise<Answer>}
 */
async function exchange(method, path, { body, headers, signal, cache, timeoutMs = TIMEOUT_MS, read = "json" }) {
  signal?.throwIfAborted();
  // `AbortSignal.any` would do this, but phones from before 2024 lack it.
  const call = new AbortController();
  const abort = () => call.abort();
  const timer = setTimeout(abort, timeoutMs);
  signal?.addEventListener("abort", abort);
  const raw = body === undefined || body instanceof Blob;
  try {
    const response = await fetch(path, {
      method,
      cache,
      signal: call.signal,
      headers: raw ? headers : { "Content-Type": "application/json", ...headers },
      body: raw ? body : JSON.stringify(body),
    });
    return {
      status: response.status,
      body: await readBody(response, read),
      headers: response.headers,
      retryAfterMs: Number(response.headers.get("Retry-After")) * 1000 || 0,
    };
  } catch {
    signal?.throwIfAborted();
    throw new Problem(0, { code: "no_answer" });
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", abort);
  }
}

/**
 * @param {Response} response
 * @param {"json" | "blob"} read
 */
async function readBody(response, read) {
  if (response.ok) return response.status === 204 ? null : response[read]();
  const fromApi = response.headers.get("Content-Type")?.startsWith("application/problem+json");
  return fromApi ? response.json() : { code: "no_answer" };
}
