// `async_hooks`: `AsyncLocalStorage` and `AsyncResource`.
// The engine's asynchronous context is a map from each storage to its store, and is never edited.

import { requireType, withMissing } from '../errors.js';
import { native } from '../native.js';

/** @typedef {Map<object, unknown> | undefined} Context */

/** @returns {Context} */
function current() {
  const context = native.swapAsyncContext(undefined);
  native.swapAsyncContext(context);
  return context;
}

/** @type {(context: Context, action: Function, receiver: unknown, args: unknown[]) => unknown} */
const runIn = (context, action, receiver, args) => {
  const outer = native.swapAsyncContext(context);
  try {
    return Reflect.apply(action, receiver, args);
  } finally {
    native.swapAsyncContext(outer);
  }
};

let lastId = 1;

class AsyncResource {
  #context = current();
  #id = ++lastId;

  /** @type {(action: Function, type?: string, receiver?: unknown) => Function} */
  static bind(action, _type, receiver) {
    return new AsyncResource().bind(action, receiver);
  }

  /** @type {(action: Function, receiver?: unknown, ...args: unknown[]) => unknown} */
  runInAsyncScope(action, receiver, ...args) {
    return runIn(this.#context, action, receiver, args);
  }

  /** @type {(action: Function, receiver?: unknown) => Function} */
  bind(action, receiver) {
    requireType(action, 'function', 'fn');
    const context = this.#context;
    /** @type {(this: unknown, ...args: unknown[]) => unknown} */
    const bound = function (...args) {
      return runIn(context, action, receiver ?? this, args);
    };
    return Object.defineProperty(bound, 'length', { value: action.length });
  }

  asyncId() {
    return this.#id;
  }

  emitDestroy() {
    return this;
  }
}

class AsyncLocalStorage {
  /** Replaced by `disable`, which so hides every store. */
  #key = {};

  /** @param {Function} action */
  static bind(action) {
    return AsyncResource.bind(action);
  }

  static snapshot() {
    const context = current();
    /** @type {(action: Function, ...args: unknown[]) => unknown} */
    return (action, ...args) => runIn(context, action, undefined, args);
  }

  /** @type {(store: unknown, action: Function, ...args: unknown[]) => unknown} */
  run(store, action, ...args) {
    return runIn(new Map(current()).set(this.#key, store), action, null, args);
  }

  /** @type {(action: Function, ...args: unknown[]) => unknown} */
  exit(action, ...args) {
    return this.run(undefined, action, ...args);
  }

  /** @param {unknown} store */
  enterWith(store) {
    native.swapAsyncContext(new Map(current()).set(this.#key, store));
  }

  getStore() {
    return current()?.get(this.#key);
  }

  disable() {
    this.#key = {};
  }
}

export const asyncHooks = withMissing(
  { AsyncLocalStorage, AsyncResource },
  'async_hooks',
  'createHook executionAsyncId executionAsyncResource triggerAsyncId',
);
