// What the web's readable and writable streams share: strategies, queues and errors.

import { codedError, invalidValue } from '../../../errors.js';
import { native } from '../../../native.js';
import { Queue } from '../../stream/queue.js';
import { showAs } from '../show.js';

/** @typedef {{highWaterMark?: number, size?: (chunk: any) => number}} Strategy */

/** @param {string} problem */
export const invalidState = (problem) =>
  codedError(TypeError, 'ERR_INVALID_STATE', `Invalid state: ${problem}`);

/**
 * A promise that nobody need handle, and the means to settle it.
 * @returns {PromiseWithResolvers<any>}
 */
export function quietPromise() {
  const parts = Promise.withResolvers();
  native.markHandled(parts.promise);
  return parts;
}

/**
 * Calls an optional method of a source, sink or transformer.
 * @type {(object: any, name: string, ...args: unknown[]) => Promise<void>}
 */
export const invoke = (object, name, ...args) => Promise.try(() => object[name]?.(...args));

export class SizedQueue {
  /** @type {Queue<[any, number]>} */
  #items = new Queue();
  #total = 0;
  #mark;
  #size;

  /**
   * @param {Strategy | undefined} strategy
   * @param {number} usualMark
   */
  constructor(strategy, usualMark) {
    this.#mark = Number(strategy?.highWaterMark ?? usualMark);
    if (!(this.#mark >= 0)) throw invalidValue('strategy.highWaterMark', strategy?.highWaterMark);
    this.#size = strategy?.size ?? (() => 1);
  }

  get length() {
    return this.#items.length;
  }

  get room() {
    return this.#mark - this.#total;
  }

  get first() {
    return this.#items.first[0];
  }

  /** @type {(item: unknown, chunk?: unknown) => void} */
  push(item, chunk = item) {
    const size = Number(this.#size.call(undefined, chunk));
    if (!(size >= 0 && size < Infinity)) throw invalidValue('size', size);
    this.#items.push([item, size]);
    this.#total += size;
  }

  shift() {
    const [item, size] = this.#items.shift();
    this.#total = this.#items.length > 0 ? this.#total - size : 0;
    return item;
  }

  clear() {
    this.#items = new Queue();
    this.#total = 0;
  }
}

export class CountQueuingStrategy {
  /** @param {{highWaterMark: number}} options */
  constructor({ highWaterMark }) {
    this.highWaterMark = Number(highWaterMark);
  }

  size() {
    return 1;
  }
}
showAs(CountQueuingStrategy, 'highWaterMark');

export class ByteLengthQueuingStrategy {
  /** @param {{highWaterMark: number}} options */
  constructor({ highWaterMark }) {
    this.highWaterMark = Number(highWaterMark);
  }

  /** @param {{byteLength: number}} chunk */
  size(chunk) {
    return chunk.byteLength;
  }
}
showAs(ByteLengthQueuingStrategy, 'highWaterMark');
