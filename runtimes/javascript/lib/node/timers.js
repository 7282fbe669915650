// `timers` and `timers/promises`.

import { requireType } from '../errors.js';
import { native } from '../native.js';
import { cancel, newTask, startTimer, waitingImmediates } from '../schedule.js';
import { onAbort, throwIfAborted } from './aborting.js';

/** @import { Task } from '../schedule.js' */

const MAX_DELAY = 2 ** 31 - 1;

/**
 * Only timers that a cell has turned into numbers are listed.
 * @type {Map<number, Timeout>}
 */
const timeoutsById = new Map();
let nextId = 1;

class Handle {
  #task;

  /** @param {Task} task */
  constructor(task) {
    this.#task = task;
  }

  ref() {
    this.#task.isRef = true;
    return this;
  }

  unref() {
    this.#task.isRef = false;
    return this;
  }

  hasRef() {
    return this.#task.isRef;
  }

  close() {
    cancel(this.#task);
    return this;
  }

  [Symbol.dispose]() {
    this.close();
  }
}

class Immediate extends Handle {}

class Timeout extends Handle {
  /** @type {(() => void) | null} */
  #start;
  #id = nextId++;

  /**
   * @param {Function} callback
   * @param {unknown} requestedDelay
   * @param {unknown[]} args
   * @param {boolean} repeats
   */
  constructor(callback, requestedDelay, args, repeats) {
    requireType(callback, 'function', 'callback');
    const requested = Math.trunc(Number(requestedDelay));
    const delay = requested >= 1 && requested <= MAX_DELAY ? requested : 1;
    const run = () => {
      if (!repeats) timeoutsById.delete(this.#id);
      Reflect.apply(callback, this, args);
    };
    const task = newTask(run, repeats ? delay : null);
    super(task);
    this.#start = () => startTimer(task, delay);
    this.#start();
  }

  refresh() {
    this.#start?.();
    return this;
  }

  close() {
    this.#start = null;
    timeoutsById.delete(this.#id);
    return super.close();
  }

  [Symbol.toPrimitive]() {
    if (this.#start) timeoutsById.set(this.#id, this);
    return this.#id;
  }
}

/** @type {(callback: Function, delay?: unknown, ...args: unknown[]) => Timeout} */
export const setTimeout = (callback, delay, ...args) => new Timeout(callback, delay, args, false);

/** @type {typeof setTimeout} */
const setInterval = (callback, delay, ...args) => new Timeout(callback, delay, args, true);

/** @type {(callback: Function, ...args: unknown[]) => Immediate} */
export const setImmediate = (callback, ...args) => {
  requireType(callback, 'function', 'callback');
  const task = newTask(() => Reflect.apply(callback, immediate, args));
  const immediate = new Immediate(task);
  waitingImmediates.add(task);
  return immediate;
};

/** @param {unknown} timer */
function clearTimeout(timer) {
  if (timer instanceof Timeout) timer.close();
  else if (typeof timer !== 'object') timeoutsById.get(Number(timer))?.close();
}

/** @param {unknown} immediate */
function clearImmediate(immediate) {
  if (immediate instanceof Immediate) immediate.close();
}

const enqueueJob = Reflect.get(globalThis, 'queueMicrotask');

/** @param {Function} callback */
export function queueMicrotask(callback) {
  requireType(callback, 'function', 'callback');
  enqueueJob(native.bindToAsyncContext(callback));
}

export const timers = {
  setTimeout,
  setInterval,
  setImmediate,
  clearTimeout,
  clearInterval: clearTimeout,
  clearImmediate,
};

/** @typedef {{ref?: boolean, signal?: unknown}} WaitOptions */

/** @type {(start: (resolve: Function) => Handle, options?: WaitOptions) => Promise<unknown>} */
const wait = (start, options) =>
  new Promise((resolve, reject) => {
    throwIfAborted(options?.signal);
    const handle = start((/** @type {unknown} */ value) => {
      stopListening();
      resolve(value);
    });
    const stopListening = onAbort(options?.signal, (error) => {
      handle.close();
      reject(error);
    });
    if (options?.ref === false) handle.unref();
  });

/** @type {(delay?: number, value?: unknown, options?: WaitOptions) => Promise<unknown>} */
const afterDelay = (delay, value, options) =>
  wait((resolve) => setTimeout(resolve, delay, value), options);

/** @type {(value?: unknown, options?: WaitOptions) => Promise<unknown>} */
const afterTurn = (value, options) => wait((resolve) => setImmediate(resolve, value), options);

/**
 * @param {number} [delay]
 * @param {unknown} [value]
 * @param {WaitOptions} [options]
 */
async function* everyDelay(delay, value, options) {
  throwIfAborted(options?.signal);
  let owed = 0;
  let wake = () => {};
  const interval = setInterval(() => {
    owed++;
    wake();
  }, delay);
  if (options?.ref === false) interval.unref();
  const stopListening = onAbort(options?.signal, () => wake());
  try {
    for (; ; owed--) {
      throwIfAborted(options?.signal);
      if (owed === 0) await new Promise((resolve) => (wake = () => resolve(null)));
      if (owed === 0) throwIfAborted(options?.signal);
      yield value;
    }
  } finally {
    stopListening();
    interval.close();
  }
}

export const timersPromises = {
  setTimeout: afterDelay,
  setImmediate: afterTurn,
  setInterval: everyDelay,
  scheduler: {
    /** @type {(delay: number, options?: WaitOptions) => Promise<unknown>} */
    wait: (delay, options) => afterDelay(delay, undefined, options),
    yield: () => afterTurn(),
  },
};

const promisified = Symbol.for('nodejs.util.promisify.custom');
Object.defineProperty(setTimeout, promisified, { value: afterDelay });
Object.defineProperty(setImmediate, promisified, { value: afterTurn });
Object.defineProperty(timers, 'promises', { value: timersPromises });
