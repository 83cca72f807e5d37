import { Problem } from "../../shared/http.js";
import { phraseOr } from "../text/index.js";

/**
 * A problem in the operator's language where its code says it all, and else in the server's words.
 *
 * @param {Problem} problem
 * @param {(field: string) => string | undefined} [labelOf] What a form calls a field that the server names.
 */
export function explain(problem, labelOf) {
  return phraseOr(`problem.${problem.code}`, sentence(problem.message, labelOf));
}

/**
 * The server writes for a terminal, with a small first letter and with names in backticks.
 *
 * @param {string} text
 * @param {(name: string) => string | undefined} [labelOf]
 */
export function sentence(text, labelOf) {
  return text
    .replace(/^\p{Ll}/u, (letter) => letter.toUpperCase())
    .replace(/`([^`]+)`/g, (_, name) => `“${labelOf?.(name) ?? name}”`);
}

/**
 * A refusal in the console's own words, which a form shows as it does the server's.
 *
 * @param {string} field
 * @param {string} detail
 */
export function invalid(field, detail) {
  return new Problem(400, { code: "invalid_request", field, detail });
}

/** @param {unknown} error @param {string} code @returns {error is Problem} */
export function hasCode(error, code) {
  return error instanceof Problem && error.code === code;
}
