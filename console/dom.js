// Builds the page's elements. Strings only ever become text.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string | false | null | undefined)[]} children
 */
export function h(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flatMap((child) => child || []));
  return element;
}

/**
 * @template {HTMLElement} [Type=HTMLElement]
 * @param {string} id
 * @param {new () => Type} [type]
 * @returns {Type}
 */
export function byId(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof (type ?? HTMLElement))) throw new Error(`the page has no ${id}`);
  return /** @type {Type} */ (element);
}

/** @type {WeakMap<Element, Map<string, Element>>} */
const rowsOf = new WeakMap();

/**
 * Shows a list, leaving alone the rows whose keys it already has, so that they keep the focus.
 * @template Item
 * @param {Element} list
 * @param {Item[]} items
 * @param {(item: Item) => string} keyOf
 * @param {(item: Item) => Element} build
 * @returns {Element[]} The row of each item.
 */
export function showRows(list, items, keyOf, build) {
  const old = rowsOf.get(list) ?? new Map();
  const rows = new Map(items.map((item) => [keyOf(item), old.get(keyOf(item)) ?? build(item)]));
  const focused = document.activeElement;
  const focusedAt = [...old.values()].findIndex((row) => row.contains(focused));
  old.forEach((row, key) => rows.has(key) || row.remove());
  let place = list.firstElementChild;
  for (const row of rows.values()) {
    if (row === place) place = row.nextElementSibling;
    else list.insertBefore(row, place);
  }
  const shown = [...rows.values()];
  if (focusedAt >= 0 && document.activeElement !== focused) {
    const neighbour = shown[Math.min(focusedAt, shown.length - 1)];
    const heir = list.contains(focused) ? focused : (neighbour?.querySelector('button') ?? neighbour?.querySelector('a') ?? list);
    if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
  }
  rowsOf.set(list, rows);
  return shown;
}

/**
 * @param {HTMLElement} element
 * @param {boolean} isShown
 * @param {HTMLElement} heir It gets the focus, if hiding the element would lose that.
 */
export function setShown(element, isShown, heir) {
  if (!isShown && element === document.activeElement) heir.focus();
  element.hidden = !isShown;
}

/**
 * Leaves a selection in it alone if nothing has changed.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
