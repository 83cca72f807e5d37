// Who the buyer is: by the cookie of an account here, or by a token that the shop's own sign-in handed over.

import { Problem, request } from "../shared/http.js";
import { retry } from "../shared/poll.js";
import { stored } from "../shared/storage.js";
import { t } from "./text.js";

/**
 * @typedef {object} Session
 * @property {string | null} buyer
 * @property {boolean} accounts
 * @property {string | null} sign_in_url
 * @property {string | null} shop_name
 * @property {boolean} [lapsed] The buyer was signed in until a call was refused.
 */

/** @type {ReturnType<typeof stored<string>>} */
const token = stored("token");

/** @type {ReturnType<typeof stored<string>>} A token from the address, until it is known to be good and wanted. */
const handedToken = stored("handover", "sessionStorage");

/** @type {Session | undefined} */
let session;

/** Gets a "change" when somebody signs in or out. */
export const sessionEvents = new EventTarget();

/** Undefined until `loadSession` has an answer. */
export function currentSession() {
  return session;
}

/** @param {AbortSignal} signal */
export async function loadSession(signal) {
  const handed = handedToken.get();
  session ??= await retry(() => (handed ? takeHandover(handed, signal) : readSession(signal)), { signal });
  return session;
}

export function shopName() {
  return session?.shop_name ?? t("site.name");
}

/** For a page that comes back from the browser's history, and may have missed a change. */
export function forgetSession() {
  session = undefined;
}

/**
 * Takes `#token=...` out of the address bar, where it could be copied or bookmarked.
 *
 * @returns Whether there was one.
 */
export function acceptHandover() {
  const handed = new URLSearchParams(location.hash.slice(1)).get("token");
  if (handed === null) return false;
  history.replaceState(null, "", location.pathname + location.search);
  // Anything but a JWT's characters could make `fetch` refuse the header, which would look like an outage.
  handedToken.set(/^[\w.-]+$/.test(handed) ? handed : null);
  forgetSession();
  return true;
}

/** @param {{ login: string, password: string }} credentials */
export async function signIn(credentials) {
  change((await send("POST", "/v1/session", { body: credentials })).body);
}

/** @param {{ login: string, password: string }} credentials */
export async function register(credentials) {
  change((await send("POST", "/v1/accounts", { body: credentials })).body);
}

/** @param {AbortSignal} signal */
export async function signOut(signal) {
  token.set(null);
  if (session?.accounts) await retry(() => send("DELETE", "/v1/session", { signal }), { signal });
  if (session) change({ ...session, buyer: null });
}

/** @type {typeof request} */
export async function requestAsBuyer(method, path, options) {
  try {
    return await send(method, path, options);
  } catch (error) {
    if (isUnauthenticated(error) && session?.buyer) {
      token.set(null);
      change({ ...session, buyer: null, lapsed: true });
    }
    throw error;
  }
}

/**
 * A buyer as they know themselves, without the prefix that keeps accounts apart from the shop's own ids.
 *
 * @param {string} buyer
 */
export function displayName(buyer) {
  return buyer.replace(/^stockade:/, "");
}

/**
 * Anyone can send a link with their own token, and would get the orders that were then paid for.
 *
 * @param {string} handed
 * @param {AbortSignal} signal
 * @returns {Promise<Session>}
 */
async function takeHandover(handed, signal) {
  const present = await readSession(signal);
  let next = { ...present, lapsed: !present.buyer };
  try {
    const { body } = await send("GET", "/v1/session", { signal, headers: { Authorization: `Bearer ${handed}` } });
    const names = { from: displayName(present.buyer ?? ""), to: body.buyer };
    if (!present.buyer || present.buyer === body.buyer || confirm(t("account.switch", names))) {
      token.set(handed);
      next = body;
    }
  } catch (error) {
    if (!isUnauthenticated(error)) throw error;
  }
  handedToken.set(null);
  return next;
}

/**
 * @param {AbortSignal} signal
 * @returns {Promise<Session>}
 */
async function readSession(signal) {
  try {
    return (await send("GET", "/v1/session", { signal })).body;
  } catch (error) {
    if (!isUnauthenticated(error) || !token.get()) throw error;
    token.set(null);
    const withoutToken = await readSession(signal);
    return { ...withoutToken, lapsed: !withoutToken.buyer };
  }
}

/** @type {typeof request} */
function send(method, path, options = {}) {
  const bearer = token.get();
  const headers = { "Stockade-Session": "1", ...(bearer && { Authorization: `Bearer ${bearer}` }), ...options.headers };
  return request(method, path, { ...options, headers });
}

/** @param {Session} changed */
function change(changed) {
  session = changed;
  sessionEvents.dispatchEvent(new Event("change"));
}

/** @param {unknown} error */
function isUnauthenticated(error) {
  return error instanceof Problem && error.status === 401;
}
