// Loads parts of the driver on first use, so that the warm image stays small.

import { native, PromiseState } from './native.js';

/** @type {Map<string, any>} */
const loaded = new Map();
let attempts = 0;

/**
 * The exports of a driver module, which is compiled and run the first time.
 * @param {string} path From the driver's folder, such as `node/zlib/index.js`.
 * @returns {any}
 */
export function loadPart(path) {
  if (loaded.has(path)) return loaded.get(path);
  const source = `import * as part from './${path}'; import.meta.part = part;`;
  const module = native.compileModule(source, `/usr/lib/belljar/<part-${++attempts}>`);
  const finished = native.evaluate(module);
  native.markHandled(finished);
  if (native.promiseState(finished) === PromiseState.rejected) throw native.promiseResult(finished);
  const { part } = native.importMeta(module);
  loaded.set(path, part);
  return part;
}

/**
 * Gives `target` a property whose value is made when it is first read.
 * @type {(target: object, name: string, make: () => unknown, enumerable: boolean) => void}
 */
export const defineLazily = (target, name, make, enumerable) => {
  /** @type {(holder: object, value: unknown) => unknown} */
  const settle = (holder, value) => {
    Reflect.defineProperty(holder, name, { value, enumerable, writable: true, configurable: true });
    return value;
  };
  Object.defineProperty(target, name, {
    get: () => settle(target, make()),
    set(value) {
      settle(this ?? target, value);
    },
    enumerable,
    configurable: true,
  });
};

/**
 * Gives `target` properties that become the exports of the same names when they are first read.
 * @template {object} T
 * @param {T} target
 * @param {string} path As for `loadPart`.
 * @param {string} names Separated by white space.
 */
export function withLazy(target, path, names, enumerable = true) {
  for (const name of names.trim().split(/\s+/)) {
    defineLazily(target, name, () => loadPart(path)[name], enumerable);
  }
  return target;
}

/**
 * Functions that stand for the exports of the same names, and load them when first called.
 * @param {string} path As for `loadPart`.
 * @param {string} names Separated by white space.
 * @returns {Record<string, (...args: any[]) => any>}
 */
export function deferred(path, names) {
  const entries = names
    .trim()
    .split(/\s+/)
    .map((name) => {
      const { [name]: method } = {
        [name](/** @type {unknown[]} */ ...args) {
          return Reflect.apply(loadPart(path)[name], this, args);
        },
      };
      return [name, method];
    });
  return Object.fromEntries(entries);
}
