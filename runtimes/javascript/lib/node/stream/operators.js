// A readable stream's `map`, `filter`, `toArray` and the like.

import { codedError, refuseOptions, requireType, unavailable } from '../../errors.js';

/** @typedef {AsyncIterable<any>} Chunks */

/** @type {(action: unknown, options: any) => void} */
const checkArguments = (action, options) => {
  requireType(action, 'function', 'fn');
  refuseOptions("a stream's operator", options, ['signal']);
  if (options?.concurrency > 1) throw unavailable('The "concurrency" option of a stream');
};

/** @type {Record<string, (chunks: Chunks, argument: any) => Chunks>} */
const LAZY = {
  async *map(chunks, change) {
    for await (const chunk of chunks) yield change(chunk);
  },
  async *filter(chunks, test) {
    for await (const chunk of chunks) if (await test(chunk)) yield chunk;
  },
  async *flatMap(chunks, expand) {
    for await (const chunk of chunks) yield* await expand(chunk);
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
    refuseOptions('toArray', options, ['signal']);
    return Array.fromAsync(this);
  },
  async forEach(visit, options) {
    checkArguments(visit, options);
    for await (const chunk of this) await visit(chunk);
  },
  async find(test, options) {
    checkArguments(test, options);
    for await (const chunk of this) if (await test(chunk)) return chunk;
    return undefined;
  },
  async some(test, options) {
    checkArguments(test, options);
    for await (const chunk of this) if (await test(chunk)) return true;
    return false;
  },
  async every(test, options) {
    checkArguments(test, options);
    for await (const chunk of this) if (!(await test(chunk))) return false;
    return true;
  },
  async reduce(combine, ...rest) {
    checkArguments(combine, rest[1]);
    let total = rest.slice(0, 1);
    for await (const chunk of this) {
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
      if (name !== 'drop' && name !== 'take') checkArguments(argument, options);
      return toStream(operator(this, argument));
    };
    return [name, method];
  });
  return { ...EAGER, ...Object.fromEntries(lazy) };
}
