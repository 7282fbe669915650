// What is waiting to run: timers, immediates, ticks, and tasks that wait for a descriptor.

import { native } from './native.js';
import { now } from './node/performance.js';

/** @import { Wait } from './native.js' */

/**
 * @typedef {object} Task
 * @property {() => void} run
 * @property {number} due In the time of `performance.now()`.
 * @property {number} order Breaks ties.
 * @property {number} place In the heap of timers, or -1 when it is not waiting there.
 * @property {number | null} period Set for an interval.
 * @property {boolean} isRef
 * @property {number} cell The cell that it belongs to.
 * @property {Task | null} interval The interval that it is, or that led to it.
 */

/**
 * A binary heap, soonest first.
 * @type {Task[]}
 */
export const waitingTimers = [];
/** @type {Set<Task>} */
export const waitingImmediates = new Set();
/** @type {Map<Task, Wait>} */
export const waitingDescriptors = new Map();
/** @type {(() => void)[]} */
export const waitingTicks = [];

/** @param {() => void} action Runs on the next tick. */
export function defer(action) {
  waitingTicks.push(native.bindToAsyncContext(action));
}

/**
 * Such as a run of tests. It takes uncaught errors, and is told each time that the cell has
 * nothing left to do, until it removes itself.
 * @type {Set<{onError: (error: unknown, origin: string) => void, onIdle: () => void}>}
 */
export const supervisors = new Set();

/**
 * New tasks descend from this.
 * @type {Pick<Task, 'cell' | 'interval'>}
 */
let parent = { cell: 0, interval: null };
let nextOrder = 0;

/** @param {typeof parent} task */
export function setParent(task) {
  parent = task;
}

/** @type {(run: () => void, period?: number | null) => Task} */
export const newTask = (run, period = null) => {
  const { cell, interval } = parent;
  run = native.bindToAsyncContext(run);
  const task = { run, due: 0, order: nextOrder++, place: -1, period, isRef: true, cell, interval };
  if (period !== null) task.interval = task;
  return task;
};

/** @type {(a: Task, b: Task) => boolean} */
const isSooner = (a, b) => a.due < b.due || (a.due === b.due && a.order < b.order);

/** @type {(task: Task, place: number) => void} */
const put = (task, place) => {
  waitingTimers[place] = task;
  task.place = place;
};

/**
 * Moves a task up or down from `place` to where it belongs.
 * @type {typeof put}
 */
const sift = (task, place) => {
  while (place > 0 && isSooner(task, waitingTimers[(place - 1) >> 1])) {
    put(waitingTimers[(place - 1) >> 1], place);
    place = (place - 1) >> 1;
  }
  for (let child = 2 * place + 1; child < waitingTimers.length; child = 2 * place + 1) {
    const sibling = waitingTimers[child + 1];
    if (sibling && isSooner(sibling, waitingTimers[child])) child++;
    if (!isSooner(waitingTimers[child], task)) break;
    put(waitingTimers[child], place);
    place = child;
  }
  put(task, place);
};

/** @param {Task} task */
export function cancel(task) {
  waitingImmediates.delete(task);
  waitingDescriptors.delete(task);
  if (task.place < 0) return;
  const last = /** @type {Task} */ (waitingTimers.pop());
  if (last !== task) sift(last, task.place);
  task.place = -1;
}

/** @type {(task: Task, delay: number) => void} */
export const startTimer = (task, delay) => {
  cancel(task);
  task.due = now() + delay;
  task.order = nextOrder++;
  sift(task, waitingTimers.push(task) - 1);
};

/** How many cells have failed, and so have had their work dropped. */
export let dropCount = 0;

/**
 * Tasks that wait for a descriptor are left to its owner, who must close it too.
 * @param {(task: Task) => boolean} isDropped
 */
export function dropTasks(isDropped) {
  dropCount++;
  waitingTicks.length = 0;
  supervisors.clear();
  // Rebuilt rather than edited, since an interrupt may have cut a change to the heap short.
  const timers = new Set(waitingTimers.splice(0));
  for (const task of timers) {
    task.place = -1;
    if (!isDropped(task)) sift(task, waitingTimers.push(task) - 1);
  }
  for (const task of waitingImmediates) if (isDropped(task)) waitingImmediates.delete(task);
}
