// A readable stream's `map`, `filter`, `toArray` and the like.

import { codedError, requireInteger, requireType } from '../../errors.js';
import { native } from '../../native.js';
import { throwIfAborted } from '../aborting.js';

/** @typedef {AsyncIterable<any>} Chunks */
/** @typedef {{signal?: unknown, concurrency?: number}} Options */

/**
 * Each chunk with what `action` gives for it, in order, running up to `concurrency` at once.
 * @type {(chunks: Chunks, action: Function, options?: Options) => AsyncGenerator<any[]>}
 */
const outcomes = async function* (chunks, action, { signal, concurrency = 1 } = {}) {
  requireType(action, 'function', 'fn');
  requireInteger(concurrency, 'options.concurrency', 1);
  const running = [];
  for await (const chunk of chunks) {
    throwIfAborted(signal);
    const outcome = Promise.try(async () => [chunk, await action(chunk, { signal })]);
    native.markHandled(outcome);
    if (running.push(outcome) >= concurrency) yield* running.splice(0, 1);
  }
  yield* running;
};

/** @type {Record<string, (chunks: Chunks, argument: any, options?: Options) => Chunks>} */
const LAZY = {
  async *map(chunks, change, options) {
    for await (const [, changed] of outcomes(chunks, change, options)) yield changed;
  },
  async *filter(chunks, test, options) {
    for await (const [chunk, passes] of outcomes(chunks, test, options)) if (passes) yield chunk;
  },
  async *flatMap(chunks, expand, options) {
    for await (const [, items] of outcomes(chunks, expand, options)) yield* items;
  },
  async *drop(chunks, count) {
    for await (const chunk of chunks) if (count-- <= 0) yield chunk;
  },
  async *take(chunks, count) {
    for await (const chunk of chunks) {
      if (count-- > 0) yield chunk;
      if (count <= 0) return;
    }
  },
};

/** @type {Record<string, (this: Chunks, ...args: any[]) => Promise<unknown>>} */
const EAGER = {
  async toArray(options) {
    return Array.fromAsync(this, (chunk) => (throwIfAborted(options?.signal), chunk));
  },
  async forEach(visit, options) {
    for (const visits = outcomes(this, visit, options); !(await visits.next()).done;);
  },
  async find(test, options) {
    for await (const [chunk, passes] of outcomes(this, test, options)) if (passes) return chunk;
    return undefined;
  },
  async some(test, options) {
    for await (const [, passes] of outcomes(this, test, options)) if (passes) return true;
    return false;
  },
  async every(test, options) {
    for await (const [, passes] of outcomes(this, test, options)) if (!passes) return false;
    return true;
  },
  async reduce(combine, ...rest) {
    requireType(combine, 'function', 'reducer');
    let total = rest.slice(0, 1);
    for await (const chunk of this) {
      throwIfAborted(rest[1]?.signal);
      total = [total.length > 0 ? await combine(total[0], chunk) : chunk];
    }
    if (total.length > 0) return total[0];
    const message = 'Reduce of an empty stream requires an initial value';
    throw codedError(TypeError, 'ERR_MISSING_ARGS', message);
  },
};

/** @param {(chunks: Chunks) => unknown} toStream */
export function operatorsFor(toStream) {
  const lazy = Object.entries(LAZY).map(([name, operator]) => {
    /** @type {(this: Chunks, argument: unknown, options?: object) => unknown} */
    const method = function (argument, options) {
      if (name !== 'drop' && name !== 'take') requireType(argument, 'function', 'fn');
      return toStream(operator(this, argument, options));
    };
    return [name, method];
  });
  return { ...EAGER, ...Object.fromEntries(lazy) };
}
