// `events`.

import { codedError, requireType, withMissing } from '../errors.js';
import { inspect } from '../inspect/inspect.js';
import { loadPart } from '../lazy.js';
import { defer } from '../schedule.js';
import { addAbortListener, getEventListeners, on, once } from './event-helpers.js';
import { isError } from './types.js';

/** @typedef {string | symbol} EventName */
/** @typedef {Function & {listener?: Function}} Listener */

/**
 * Lists are replaced and never edited, so `emit` need not copy.
 * @type {WeakMap<object, Map<EventName, Listener[]>>}
 */
const tables = new WeakMap();
/** @type {WeakMap<object, number>} */
const limits = new WeakMap();
/** The emitters that were made with `captureRejections`. */
const capturing = new WeakSet();
const errorMonitor = Symbol('events.errorMonitor');
const captureRejectionSymbol = Symbol.for('nodejs.rejection');

/** @type {(emitter: any, result: any, name: EventName, args: unknown[]) => void} */
const captureRejection = (emitter, result, name, args) => {
  /** @param {unknown} error */
  const report = (error) =>
    emitter[captureRejectionSymbol]
      ? emitter[captureRejectionSymbol](error, name, ...args)
      : emitter.emit('error', error);
  if (name !== 'error' && capturing.has(emitter)) {
    result.then?.(undefined, (/** @type {unknown} */ error) => defer(() => report(error)));
  }
};

/** @type {(emitter: object, name: EventName) => Listener[]} */
const listenersOf = (emitter, name) => tables.get(emitter)?.get(keyOf(name)) ?? [];

/** @type {(name: EventName) => EventName} */
const keyOf = (name) => (typeof name === 'symbol' ? name : String(name));

/** @type {(emitter: object, name: EventName, listeners: Listener[]) => void} */
const store = (emitter, name, listeners) => {
  const table = tables.get(emitter) ?? new Map();
  tables.set(emitter, table);
  if (listeners.length > 0) table.set(keyOf(name), listeners);
  else table.delete(keyOf(name));
};

const warned = new WeakSet();

/** @type {(emitter: object, name: EventName, limit: number) => void} */
const warnOfLeak = (emitter, name, limit) => {
  warned.add(emitter);
  const count = listenersOf(emitter, name).length;
  const added = `${count} ${String(name)} listeners added to [${emitter.constructor?.name}]`;
  const advice = `MaxListeners is ${limit}. Use emitter.setMaxListeners() to increase limit`;
  const message = `Possible EventEmitter memory leak detected. ${added}. ${advice}`;
  // Importing it would make a cycle, since `process` is an emitter.
  loadPart('node/process.js').process.emitWarning(message, 'MaxListenersExceededWarning');
};

/** @type {(emitter: any, name: EventName, listener: Listener, isFirst: boolean) => any} */
const add = (emitter, name, listener, isFirst) => {
  requireType(listener, 'function', 'listener');
  if (listenersOf(emitter, 'newListener').length > 0) {
    emitter.emit('newListener', name, listener.listener ?? listener);
  }
  const others = listenersOf(emitter, name);
  store(emitter, name, isFirst ? [listener, ...others] : [...others, listener]);
  const limit = methods.getMaxListeners.call(emitter, name);
  if (limit > 0 && others.length >= limit && !warned.has(emitter)) warnOfLeak(emitter, name, limit);
  return emitter;
};

/** @type {(emitter: any, name: EventName, listener: Listener) => Listener} */
const firingOnce = (emitter, name, listener) => {
  requireType(listener, 'function', 'listener');
  let hasFired = false;
  /** @param {unknown[]} args */
  const wrapper = (...args) => {
    if (hasFired) return undefined;
    hasFired = true;
    emitter.removeListener(name, wrapper);
    return listener.apply(emitter, args);
  };
  return Object.assign(wrapper, { listener });
};

/** @type {Record<string, (this: any, name: any, ...rest: any[]) => any>} */
const methods = {
  on(name, listener) {
    return add(this, name, listener, false);
  },
  prependListener(name, listener) {
    return add(this, name, listener, true);
  },
  once(name, listener) {
    return this.on(name, firingOnce(this, name, listener));
  },
  prependOnceListener(name, listener) {
    return this.prependListener(name, firingOnce(this, name, listener));
  },
  removeListener(name, listener) {
    requireType(listener, 'function', 'listener');
    const listeners = listenersOf(this, name);
    const index = listeners.findLastIndex((it) => it === listener || it.listener === listener);
    if (index < 0) return this;
    store(this, name, listeners.toSpliced(index, 1));
    if (listenersOf(this, 'removeListener').length > 0) {
      this.emit('removeListener', name, listeners[index].listener ?? listener);
    }
    return this;
  },
  removeAllListeners(name) {
    for (const each of name === undefined ? this.eventNames() : [name]) {
      for (const listener of listenersOf(this, each).toReversed())
        this.removeListener(each, listener);
    }
    return this;
  },
  emit(name, ...args) {
    const listeners = listenersOf(this, name);
    if (name === 'error' && listenersOf(this, errorMonitor).length > 0)
      this.emit(errorMonitor, ...args);
    if (name === 'error' && listeners.length === 0) {
      if (isError(args[0])) throw args[0];
      throw codedError(Error, 'ERR_UNHANDLED_ERROR', `Unhandled error. (${inspect(args[0])})`);
    }
    for (const listener of listeners) {
      const result = listener.apply(this, args);
      if (result) captureRejection(this, result, name, args);
    }
    return listeners.length > 0;
  },
  listeners(name) {
    return listenersOf(this, name).map((it) => it.listener ?? it);
  },
  rawListeners(name) {
    return [...listenersOf(this, name)];
  },
  listenerCount(name, only) {
    return listenersOf(this, name).filter((it) => !only || (it.listener ?? it) === only).length;
  },
  eventNames() {
    return [...(tables.get(this)?.keys() ?? [])];
  },
  setMaxListeners(limit) {
    limits.set(this, limit);
    return this;
  },
  getMaxListeners() {
    return limits.get(this) ?? EventEmitter.defaultMaxListeners;
  },
};

/**
 * A function and not a class, so that older code can write `EventEmitter.call(this)`.
 * @type {any}
 */
export const EventEmitter = /** @this {object} */ function EventEmitter(
  /** @type {any} */ options,
) {
  if (options?.captureRejections || /** @type {any} */ (EventEmitter).captureRejections)
    capturing.add(this);
};
Object.assign(EventEmitter.prototype, methods, {
  addListener: methods.on,
  off: methods.removeListener,
});

Object.assign(EventEmitter, {
  EventEmitter,
  addAbortListener,
  captureRejectionSymbol,
  captureRejections: false,
  defaultMaxListeners: 10,
  errorMonitor,
  getEventListeners,
  getMaxListeners: (/** @type {object} */ source) =>
    methods.getMaxListeners.call(source, undefined),
  /** @type {(emitter: any, name: EventName) => number} */
  listenerCount: (emitter, name) => emitter.listenerCount(name),
  on,
  once,
  /** @type {(limit: number, ...sources: object[]) => void} */
  setMaxListeners(limit, ...sources) {
    if (sources.length === 0) EventEmitter.defaultMaxListeners = limit;
    for (const source of sources) limits.set(source, limit);
  },
});
withMissing(EventEmitter, 'events', 'EventEmitterAsyncResource');
