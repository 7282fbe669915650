// `Atomics`. There is one thread, so every operation is atomic and nothing can end a wait.

import { despiteSignals } from './host.js';
import { native } from './native.js';
import { now } from './node/performance.js';
import { isTypedArray } from './node/types.js';

/** @type {(array: any, index: unknown) => number} */
const place = (array, index) => {
  if (!isTypedArray(array) || /Float|Clamped/.test(native.className(array) ?? '')) {
    throw new TypeError(`${Object.prototype.toString.call(array)} is not an integer typed array.`);
  }
  const at = Math.trunc(Number(index)) || 0;
  if (at < 0 || at >= array.length) throw new RangeError('Invalid atomic access index');
  return at;
};

/**
 * The value as the array would hold it.
 * @type {(array: any, value: unknown) => any}
 */
const stored = (array, value) => array.constructor.of(value)[0];

/** @type {(combine: (old: any, ...operands: any[]) => unknown) => (array: any, index: unknown, ...operands: unknown[]) => unknown} */
const updating =
  (combine) =>
  (array, index, ...operands) => {
    const at = place(array, index);
    const old = array[at];
    array[at] = combine(old, ...operands.map((it) => stored(array, it)));
    return old;
  };

export const Atomics = {
  add: updating((old, value) => old + value),
  and: updating((old, value) => old & value),
  compareExchange: updating((old, expected, value) => (old === expected ? value : old)),
  exchange: updating((_, value) => value),
  isLockFree: (/** @type {number} */ size) => [1, 2, 4, 8].includes(size),
  load: updating((old) => old),
  /** @type {(array: unknown, index: unknown) => number} */
  notify(array, index) {
    place(array, index);
    return 0;
  },
  or: updating((old, value) => old | value),
  /** @type {(array: any, index: unknown, value: any) => unknown} */
  store: (array, index, value) =>
    (array[place(array, index)] = typeof value === 'bigint' ? value : Math.trunc(value) || 0),
  sub: updating((old, value) => old - value),
  /** @type {(array: any, index: unknown, value: unknown, timeout?: number) => string} */
  wait(array, index, value, timeout = Infinity) {
    if (array[place(array, index)] !== stored(array, value)) return 'not-equal';
    if (!(timeout < Infinity)) {
      throw new Error('Atomics.wait would never return: in this sandbox, threads share no memory');
    }
    const end = now() + timeout;
    despiteSignals(() => native.poll([], end - now()));
    return 'timed-out';
  },
  xor: updating((old, value) => old ^ value),
  [Symbol.toStringTag]: 'Atomics',
};
