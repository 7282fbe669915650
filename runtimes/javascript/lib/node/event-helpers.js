// The functions of `events` that work on both emitters and event targets.

import { invalidType } from '../errors.js';
import { loadPart } from '../lazy.js';
import { defer } from '../schedule.js';
import { onAbort, throwIfAborted } from './aborting.js';
import { Queue } from './stream/queue.js';

/**
 * Returns what stops the listening.
 * @type {(source: any, name: unknown, listener: (...args: any[]) => void) => () => void}
 */
const listen = (source, name, listener) => {
  const isEmitter = typeof source?.on === 'function';
  if (!isEmitter && !source?.addEventListener)
    throw invalidType('emitter', 'an instance of EventEmitter', source);
  source[isEmitter ? 'on' : 'addEventListener'](name, listener);
  return () => source[isEmitter ? 'removeListener' : 'removeEventListener'](name, listener);
};

/**
 * Returns what stops the listening.
 * @type {(source: any, name: unknown, signal: unknown, onEvent: (args: unknown[]) => void, onError: (error: unknown) => void) => (() => void)[]}
 */
const watch = (source, name, signal, onEvent, onError) => {
  throwIfAborted(signal);
  const undoers = [listen(source, name, (...args) => onEvent(args)), onAbort(signal, onError)];
  return name === 'error' || !source.on ? undoers : [...undoers, listen(source, 'error', onError)];
};

/** @type {(source: unknown, name: unknown, options?: {signal?: unknown}) => Promise<unknown[]>} */
export const once = (source, name, options) =>
  new Promise((resolve, reject) => {
    /** @type {(settle: (value: any) => void) => (value: unknown) => void} */
    const ending = (settle) => (value) => {
      for (const undo of undoers) undo();
      settle(value);
    };
    const undoers = watch(source, name, options?.signal, ending(resolve), ending(reject));
  });

/** @type {(source: unknown, name: unknown, options?: {signal?: unknown, close?: unknown[]}) => AsyncIterableIterator<unknown>} */
export const on = (source, name, options) => {
  /** @type {Queue<unknown>} */
  const unread = new Queue();
  /** @type {Queue<PromiseWithResolvers<IteratorResult<unknown>>>} */
  const readers = new Queue();
  /** @type {unknown[]} */
  const errors = [];
  const serve = () => {
    while (readers.length > 0 && (unread.length > 0 || undoers.length === 0)) {
      const { resolve, reject } = readers.shift();
      if (unread.length > 0) resolve({ value: unread.shift(), done: false });
      else if (errors.length > 0) reject(errors.pop());
      else resolve({ value: undefined, done: true });
    }
  };
  /** @param {unknown[]} failure */
  const stop = (...failure) => {
    errors.push(...failure);
    for (const undo of undoers.splice(0)) undo();
    serve();
  };
  const undoers = watch(
    source,
    name,
    options?.signal,
    (args) => (unread.push(args), serve()),
    stop,
  );
  for (const closer of options?.close ?? []) undoers.push(listen(source, closer, () => stop()));
  return {
    next() {
      /** @type {PromiseWithResolvers<IteratorResult<unknown>>} */
      const reader = Promise.withResolvers();
      readers.push(reader);
      serve();
      return reader.promise;
    },
    async return() {
      stop();
      return { value: undefined, done: true };
    },
    [Symbol.asyncIterator]() {
      return this;
    },
  };
};

/** @type {(source: any, name: unknown) => unknown[]} */
export const getEventListeners = (source, name) =>
  source.listeners?.(name) ?? loadPart('node/web/events.js').listenersOf(source, name);

/** @type {(signal: any, listener: () => void) => object} */
export const addAbortListener = (signal, listener) => {
  if (signal.aborted) defer(listener);
  signal.addEventListener('abort', listener, { once: true });
  return { [Symbol.dispose]: () => signal.removeEventListener('abort', listener) };
};
