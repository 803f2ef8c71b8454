// Finding elements, and changing the page in place.

/** @param {string} selector @param {ParentNode} [root] @returns {HTMLElement | null} */
export const find = (selector, root = document) => root.querySelector(selector);

/** @param {string} selector @param {ParentNode} [root] */
export const findAll = (selector, root = document) => /** @type {HTMLElement[]} */ ([...root.querySelectorAll(selector)]);

/** @param {Event} event @param {string} selector @returns {HTMLElement | null} */
export const within = (event, selector) => (event.target instanceof Element ? event.target.closest(selector) : null);

/**
 * A new element. Its properties are set as such, so no text is ever read as markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Record<string, unknown>} properties @returns {HTMLElementTagNameMap[Tag]}
 */
export const create = (tag, properties) => Object.assign(document.createElement(tag), properties);

/** @param {string} html */
export const parse = (html) => new DOMParser().parseFromString(html, "text/html");

/** Runs `enhance` now, and again whenever part of the page has been replaced. @param {() => void} enhance */
export function onUpdate(enhance) {
  enhance();
  addEventListener("updated", enhance);
}

/** What the reader, not the server, decides: zoom, open details, a form under way. */
const LOCAL_ATTRIBUTES = new Set(["style", "data-framed", "open", "aria-busy", "autocomplete"]);

/**
 * Makes `old` look like `fresh` while keeping focus, scroll positions and typed text.
 * Children are matched by id if they have one, and otherwise by their place.
 * @param {Element} old @param {Element} fresh
 */
export function morph(old, fresh) {
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !LOCAL_ATTRIBUTES.has(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const named = new Map([...old.children].map((child) => [idOf(child), child]));
  let next = old.firstChild;
  for (const wanted of Array.from(fresh.childNodes)) {
    const alike = next?.nodeName === wanted.nodeName && !idOf(next);
    const kept = idOf(wanted) ? named.get(idOf(wanted)) : alike ? next : null;
    if (!kept) {
      old.insertBefore(wanted, next);
      continue;
    }
    // Moving an element would close its popover and take its focus, so what precedes it goes instead.
    if (kept.parentNode === old) next = removeBetween(next, kept);
    if (kept === next) next = next.nextSibling;
    else old.insertBefore(kept, next);
    if (kept.isEqualNode(wanted)) continue;
    if (kept instanceof Element && wanted instanceof Element) morph(kept, wanted);
    else kept.nodeValue = wanted.nodeValue;
  }
  removeBetween(next, null);
}

/** A form's `id` property would be its field of that name, if it has one. @param {Node} node */
const idOf = (node) => (node instanceof Element && node.getAttribute("id")) || "";

/** Removes `first` and its siblings up to `end`, and returns the one that it stopped at. @param {ChildNode | null} first @param {Node | null} end */
function removeBetween(first, end) {
  let next = first;
  while (next && next !== end) {
    const stale = next;
    next = next.nextSibling;
    stale.remove();
  }
  return next;
}
