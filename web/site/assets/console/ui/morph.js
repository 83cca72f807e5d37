// Redraws by changing only what differs, so that polling costs nobody their focus, selection or click.

/** @import { Child } from "../../shared/dom.js" */
import { h } from "../../shared/dom.js";

/**
 * Makes `parent` hold what `fill` would. A button that looks the same is kept with its old listener, so its
 * listener must depend only on what its label names.
 *
 * @param {Element} parent
 * @param {...Child} children
 */
export function morph(parent, ...children) {
  morphChildren(parent, h("div", {}, ...children));
}

/** @param {Element} shown @param {Element} wanted */
function morphChildren(shown, wanted) {
  const [before, after] = [[...shown.childNodes], [...wanted.childNodes]];
  for (const [at, node] of after.entries()) {
    if (before[at]) morphNode(before[at], node);
    else shown.append(node);
  }
  for (const extra of before.slice(after.length)) extra.remove();
}

/** @param {ChildNode} shown @param {ChildNode} wanted */
function morphNode(shown, wanted) {
  // A form has state that its markup does not show.
  if (wanted instanceof HTMLFormElement) return shown.replaceWith(wanted);
  if (shown.isEqualNode(wanted)) return;
  const alike = shown instanceof Element && wanted instanceof Element && shown.tagName === wanted.tagName;
  if (alike && !(wanted instanceof HTMLButtonElement)) {
    copyAttributes(shown, wanted);
    return morphChildren(shown, wanted);
  }
  const hadFocus = shown === document.activeElement;
  shown.replaceWith(wanted);
  if (hadFocus && wanted instanceof HTMLElement) wanted.focus();
}

/** @param {Element} shown @param {Element} wanted */
function copyAttributes(shown, wanted) {
  for (const name of shown.getAttributeNames()) if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of wanted.attributes) shown.setAttribute(name, value);
}
