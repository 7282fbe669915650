// The event loop, and the rules for when a cell is over.

import { codedError } from './errors.js';
import { caughtSignals, print, STDERR } from './host.js';
import { inspect } from './inspect/inspect.js';
import { native, PromiseState } from './native.js';
import { now } from './node/performance.js';
import { exitState, process } from './node/process.js';
import { takeSignals } from './node/signals.js';
import { isError } from './node/types.js';
import {
  cancel,
  newTask,
  setParent,
  startTimer,
  supervisors,
  waitingDescriptors,
  waitingImmediates,
  waitingTicks,
  waitingTimers,
} from './schedule.js';

/** @import { Task } from './schedule.js' */

/**
 * @typedef {object} RunningCell
 * @property {number} number
 * @property {boolean} isLast
 * @property {boolean} [isCommand] Its promise may be left unsettled.
 * @property {number} deadline When the host interrupts it, in the time of `performance.now()`.
 * @property {number} [timeout] In milliseconds.
 */

const INTERVAL_GRACE = 1000;
// Leaves a timer that is due just before the deadline the time to run.
const DEADLINE_MARGIN = 50;

/** @type {(error: unknown, origin?: string) => void} */
const uncaught = (error, origin = 'uncaughtException') => {
  exitState.isHandlingError = true;
  const wasHandled = process.emit('uncaughtException', error, origin);
  exitState.isHandlingError = false;
  if (!wasHandled) throw error;
};

/**
 * For an error from a callback, rather than from the cell's own code.
 * @type {typeof uncaught}
 */
const stray = (error, origin = 'uncaughtException') => {
  const [supervisor] = supervisors;
  if (!supervisor) return uncaught(error, origin);
  process.emit('uncaughtException', error, origin);
  supervisor.onError(error, origin);
};

/** @param {() => void} action */
function guarded(action) {
  try {
    native.swapAsyncContext(undefined);
    action();
    return true;
  } catch (error) {
    stray(error);
    return false;
  }
}

function runMicrotasks() {
  do {
    while (waitingTicks.length > 0) for (const tick of waitingTicks.splice(0)) guarded(tick);
  } while (!guarded(native.runJobs) || waitingTicks.length > 0);
}

/** @param {unknown} reason */
function rejectionError(reason) {
  if (isError(reason)) return reason;
  const shown = typeof reason === 'string' ? reason : inspect(reason);
  const message = `A promise that has no handler was rejected with the reason "${shown}".`;
  const error = codedError(Error, 'ERR_UNHANDLED_REJECTION', message);
  return Object.defineProperty(error, 'name', { value: 'UnhandledPromiseRejection' });
}

/** @param {boolean} [wrapsValues] Whether a reason that is not an error is put in one. */
function raiseUnhandledRejections(wrapsValues) {
  while (native.rejections.length > 0) {
    for (const promise of native.rejections.splice(0)) {
      if (native.promiseIsHandled(promise)) continue;
      const reason = native.promiseResult(promise);
      if (!process.emit('unhandledRejection', reason, promise)) {
        stray(
          wrapsValues && supervisors.size === 0 ? rejectionError(reason) : reason,
          'unhandledRejection',
        );
      }
    }
    runMicrotasks();
  }
}

/**
 * Ends early for a signal or a descriptor. Returns the tasks whose descriptors are ready, oldest
 * first, so that a child's output comes before its exit.
 * @param {number} time
 */
function waitUntil(time) {
  const wait = time - now();
  if (wait <= 0 && waitingDescriptors.size === 0) return [];
  const ready = native.poll([...waitingDescriptors.values()], wait);
  if (typeof ready === 'number') return [];
  const tasks = [...waitingDescriptors.keys()];
  return ready.map((index) => tasks[index]).sort((a, b) => a.order - b.order);
}

export class EventLoop {
  #cell;
  #root;
  /**
   * The cell's own promise, until it settles.
   * @type {Promise<unknown> | null}
   */
  #awaited = null;
  /** @type {(result: any) => void} */
  #onFulfilled = () => {};

  /** @param {RunningCell} cell */
  constructor(cell) {
    this.#cell = cell;
    this.#root = { cell: cell.number, interval: null };
    setParent(this.#root);
  }

  /**
   * Returns when the cell is over, or throws what ended it.
   * @param {Promise<unknown>} promise
   * @param {(result: any) => void} onFulfilled
   */
  run(promise, onFulfilled) {
    this.#awaited = promise;
    this.#onFulfilled = onFulfilled;
    native.markHandled(promise);
    // A process that throws runs nothing more. A notebook finishes the promises it has started.
    if (this.#cell.isLast) this.#checkAwaited();
    this.#finishTask();
    // Node takes over a millisecond to start its loop, so a first zero timeout beats immediates.
    if (waitingImmediates.size > 0 && waitingTimers[0]?.due <= now() + 1) native.poll([], 1);

    while (this.isUnsettled && !this.#cell.isCommand) {
      const canSettle = this.#cell.isLast
        ? this.#some((task) => task.isRef)
        : this.#some(() => true);
      if (canSettle) this.#turn();
      else if (!this.#announceIdle()) {
        throw new Error('The cell awaits a promise that nothing is left to settle');
      }
    }
    if (this.#cell.isLast) return this.#runToExit();
    // Or the children of earlier cells would keep their pipes through cells that never wait.
    if (waitingDescriptors.size > 0) this.#turn(0);
    this.#deliverSignals();
    do this.#runWhileHeld();
    while (this.#announceIdle());
  }

  get isUnsettled() {
    return this.#awaited !== null;
  }

  /** Returns whether there was anyone to tell. */
  #announceIdle() {
    const [supervisor] = supervisors;
    if (!supervisor) return false;
    supervisor.onIdle();
    this.#finishTask();
    return true;
  }

  /** @param {(task: Task) => boolean} test */
  #some(test) {
    return (
      waitingTimers.some(test) ||
      waitingImmediates.values().some(test) ||
      waitingDescriptors.keys().some(test)
    );
  }

  /** @type {(task: Task) => boolean} */
  #holds = (task) => task.isRef && task.cell === this.#cell.number;

  #runToExit() {
    do {
      do while (this.#some(this.#holds)) this.#turn();
      while (this.#announceIdle());
      guarded(() => process.emit('beforeExit', process.exitCode ?? 0));
      this.#finishTask();
    } while (this.#some(this.#holds));
  }

  #runWhileHeld() {
    // Only a virtual clock can pass the deadline, by jumping. The cell has had none of its time then.
    const { deadline: first, timeout = 0 } = this.#cell;
    const deadline = (now() > first ? now() + timeout : first) - DEADLINE_MARGIN;
    /** @param {Task} task */
    const recurs = (task) => task.interval !== null && task.interval.place >= 0;
    let graceEnd = Infinity;
    while (this.#some(this.#holds)) {
      if (this.#some((task) => this.#holds(task) && !recurs(task) && task.due <= deadline)) {
        graceEnd = Infinity;
      } else {
        graceEnd = Math.min(graceEnd, now() + INTERVAL_GRACE, deadline);
        const isDueInTime = this.#some((task) => this.#holds(task) && task.due <= graceEnd);
        if (!isDueInTime || now() > graceEnd) {
          const notice = this.#some((task) => this.#holds(task) && recurs(task))
            ? 'An interval is still active; it goes on during later cells.'
            : "A timer is due after this cell's timeout; it can run during a later cell.";
          print(STDERR, `${notice}\n`);
          return;
        }
      }
      this.#turn(graceEnd);
    }
  }

  /** @param {number} limit The latest time to wait until. */
  #turn(limit = Infinity) {
    const isBusy = waitingImmediates.size > 0 || caughtSignals.length > 0;
    const ready = waitUntil(isBusy ? 0 : Math.min(waitingTimers[0]?.due ?? Infinity, limit));
    const start = now();
    while (waitingTimers[0]?.due <= start) this.#runTask(waitingTimers[0]);
    for (const task of ready) if (waitingDescriptors.has(task)) this.#runTask(task);
    this.#deliverSignals();
    for (const task of [...waitingImmediates]) if (waitingImmediates.has(task)) this.#runTask(task);
  }

  #deliverSignals() {
    for (const [name, number] of takeSignals()) {
      this.#runTask(newTask(() => process.emit(name, name, number)));
    }
  }

  /** @param {Task} task */
  #runTask(task) {
    if (task.period === null) cancel(task);
    else startTimer(task, task.period);
    setParent(task);
    try {
      guarded(task.run);
    } catch (error) {
      cancel(task); // An interval that throws would fail every later cell.
      throw error;
    }
    // The task may have woken the cell's own code, whose timers are the cell's.
    if (this.#awaited) setParent(this.#root);
    this.#finishTask();
    setParent(this.#root);
  }

  #finishTask() {
    runMicrotasks();
    this.#checkAwaited();
    raiseUnhandledRejections(this.#cell.isCommand);
    this.#checkAwaited();
  }

  #checkAwaited() {
    const promise = this.#awaited;
    if (!promise) return;
    const state = native.promiseState(promise);
    if (state === PromiseState.pending) return;
    this.#awaited = null;
    if (state === PromiseState.fulfilled) this.#onFulfilled(native.promiseResult(promise));
    else uncaught(native.promiseResult(promise));
  }
}
