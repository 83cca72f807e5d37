// Brings what is on the screen in line with a fresh drawing of it, by changing only what differs.
// So a view can be a plain function that runs every second, and yet focus, typed text and live regions are left alone.
//
// An element that is kept keeps its first listeners. Give it a `data-key` that changes whenever they would.

import { h } from "../shared/dom.js";

/**
 * @param {Element} parent
 * @param {...import("../shared/dom.js").Child} children
 */
export function patch(parent, ...children) {
  patchChildren(parent, h("div", {}, ...children));
}

/**
 * @param {Node} shown
 * @param {Node} fresh
 */
function patchChildren(shown, fresh) {
  const remaining = [...shown.childNodes];
  for (const child of [...fresh.childNodes]) {
    const at = remaining.findIndex((candidate) => identity(candidate) === identity(child));
    if (at === -1) {
      shown.insertBefore(child, remaining[0] ?? null);
      continue;
    }
    for (const passed of remaining.splice(0, at)) passed.remove();
    patchNode(remaining[0], child);
    remaining.shift();
  }
  for (const surplus of remaining) surplus.remove();
}

/**
 * @param {Node} shown
 * @param {Node} fresh
 */
function patchNode(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (shown instanceof Element && fresh instanceof Element) {
    for (const name of shown.getAttributeNames()) if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
    for (const { name, value } of fresh.attributes) {
      if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
    }
    patchChildren(shown, fresh);
  } else {
    shown.nodeValue = fresh.nodeValue;
  }
}

/** @param {Node} node */
function identity(node) {
  const key = node instanceof Element && (node.getAttribute("data-key") ?? node.getAttribute("class"));
  return `${node.nodeName} ${key}`;
}
