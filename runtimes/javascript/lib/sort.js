// Sorts with a comparator as V8 does: it is given the later item first, and only a negative answer
// moves that item ahead. The engine asks in either order, so a comparator that never answers 0,
// such as `a < b ? -1 : 1`, would put ties in another order.

/** @typedef {(later: any, earlier: any) => number} Compare */

/** Below this, V8 only inserts. Doing the same gives its result for any comparator at all. */
const SHORTEST_MERGED = 64;
const LONGEST_BLOCK = 6;

// Such as `(a, b) => b.n - a.n || a.id - b.id`, which answers alike in either order. For a long
// list, the engine's own sort is twice as fast.
const ONLY_SUBTRACTS = /^\(\w+, ?\w+\) ?=>(?:\s*[\w.[\]]+ ?- ?[\w.[\]]+\s*(?:\|\||$))+$/;
const { toString } = Function.prototype;

/** @type {(items: unknown[], start: number, sorted: number, end: number, compare: Compare) => void} */
const insertRest = (items, start, sorted, end, compare) => {
  for (; sorted < end; sorted++) {
    const item = items[sorted];
    let low = start;
    let high = sorted;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (+compare(item, items[middle]) < 0) high = middle;
      else low = middle + 1;
    }
    for (let at = sorted; at > low; at--) items[at] = items[at - 1];
    items[low] = item;
  }
};

/**
 * Puts the opening run in order, and gives its length.
 * @type {(items: unknown[], compare: Compare) => number}
 */
const takeRun = (items, compare) => {
  const falls = +compare(items[1], items[0]) < 0;
  let end = 2;
  while (end < items.length && +compare(items[end], items[end - 1]) < 0 === falls) end++;
  for (let low = 0, high = end - 1; falls && low < high; low++, high--) {
    const item = items[low];
    items[low] = items[high];
    items[high] = item;
  }
  return end;
};

/**
 * Sorts a range of `into`. `spare` starts with the same items there.
 * @type {(into: unknown[], spare: unknown[], start: number, end: number, compare: Compare) => void}
 */
const mergeSort = (into, spare, start, end, compare) => {
  if (end - start <= LONGEST_BLOCK) return insertRest(into, start, start + 1, end, compare);
  const middle = (start + end) >>> 1;
  mergeSort(spare, into, start, middle, compare);
  mergeSort(spare, into, middle, end, compare);
  let left = start;
  let right = middle;
  let earlier = spare[left];
  let later = spare[right];
  for (;;) {
    if (+compare(later, earlier) < 0) {
      into[start++] = later;
      if (++right === end) break;
      later = spare[right];
    } else {
      into[start++] = earlier;
      if (++left === middle) break;
      earlier = spare[left];
    }
  }
  while (left < middle) into[start++] = spare[left++];
  while (right < end) into[start++] = spare[right++];
};

/** @type {(items: unknown[], compare: Compare) => void} */
const sortItems = (items, compare) => {
  const { length } = items;
  const sorted = length < 2 ? length : takeRun(items, compare);
  if (length < SHORTEST_MERGED) insertRest(items, 0, sorted, length, compare);
  else if (sorted < length) mergeSort(items, [...items], 0, length, compare);
};

/** @param {typeof globalThis} realm */
export function sortAsV8({ Array: { prototype } }) {
  const { sort: engineSort, toSorted: engineToSorted, toSpliced } = prototype;
  const methods = {
    /** @type {(this: any, compare?: Compare) => any} */
    sort(compare) {
      if (typeof compare !== 'function') return engineSort.call(this, compare);
      const { length } = this;
      if (length >= SHORTEST_MERGED && ONLY_SUBTRACTS.test(toString.call(compare))) {
        return engineSort.call(this, compare);
      }
      const items = [];
      let count = 0;
      let present = 0;
      for (let at = 0; at < length; at++) {
        const item = this[at];
        if (item !== undefined) items[count++] = item;
        else if (at in this) present++;
      }
      sortItems(items, compare);
      let at = 0;
      for (; at < count; at++) this[at] = items[at];
      for (; at < count + present; at++) this[at] = undefined;
      for (; at < length; at++) delete this[at];
      return this;
    },
    /** @type {(this: any, compare?: Compare) => any} */
    toSorted(compare) {
      if (typeof compare !== 'function') return engineToSorted.call(this, compare);
      return methods.sort.call(toSpliced.call(this, 0, 0), compare);
    },
  };
  Object.assign(prototype, methods);
}
