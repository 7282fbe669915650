// `perf_hooks`, and the marks and measures of `performance`.

import { requireType, unavailable, withMissing } from '../errors.js';
import { now, performance } from './performance.js';
import { setImmediate } from './timers.js';
import { DOMException } from './web/dom-exception.js';

export class PerformanceEntry {
  /**
   * @param {string} name
   * @param {string} entryType
   * @param {number} startTime
   * @param {number} duration
   * @param {unknown} detail
   */
  constructor(name, entryType, startTime, duration, detail = null) {
    this.name = name;
    this.entryType = entryType;
    this.startTime = startTime;
    this.duration = duration;
    this.detail = detail;
  }

  toJSON() {
    return { ...this };
  }
}

export class PerformanceMark extends PerformanceEntry {
  /**
   * @param {unknown} name
   * @param {{startTime?: number, detail?: unknown}} [options]
   */
  constructor(name, options) {
    super(String(name), 'mark', options?.startTime ?? now(), 0, options?.detail);
  }
}

export class PerformanceMeasure extends PerformanceEntry {}

export class PerformanceObserverEntryList {
  #read;

  /** @param {() => PerformanceEntry[]} read */
  constructor(read) {
    this.#read = read;
  }

  getEntries() {
    return this.#read().toSorted((a, b) => a.startTime - b.startTime);
  }

  /** @type {(name: string, type?: string) => PerformanceEntry[]} */
  getEntriesByName(name, type) {
    return this.getEntries().filter(
      (it) => it.name === name && it.entryType === (type ?? it.entryType),
    );
  }

  /** @param {string} type */
  getEntriesByType(type) {
    return this.getEntries().filter((it) => it.entryType === type);
  }
}

/** @type {PerformanceEntry[]} */
let timeline = [];
const timelineList = new PerformanceObserverEntryList(() => timeline);
/** @type {Map<PerformanceObserver, (entry: PerformanceEntry) => void>} */
const observers = new Map();

export class PerformanceObserver {
  static supportedEntryTypes = ['function', 'mark', 'measure'];
  #callback;
  /** @type {string[]} */
  #types = [];
  /** @type {PerformanceEntry[]} */
  #waiting = [];

  /** @param {Function} callback */
  constructor(callback) {
    requireType(callback, 'function', 'callback');
    this.#callback = callback;
  }

  /** @param {PerformanceEntry} entry */
  #receive(entry) {
    if (!this.#types.includes(entry.entryType) || this.#waiting.push(entry) > 1) return;
    setImmediate(() => {
      const entries = this.takeRecords();
      if (entries.length > 0) this.#callback(new PerformanceObserverEntryList(() => entries), this);
    });
  }

  /** @param {{entryTypes?: string[], type: string, buffered?: boolean}} options */
  observe({ entryTypes, type, buffered }) {
    const types = entryTypes ?? [...this.#types, type];
    const unknown = types.find((it) => !PerformanceObserver.supportedEntryTypes.includes(it));
    if (unknown) throw unavailable(`Observing entries of type ${unknown}`);
    this.#types = types;
    observers.set(this, (entry) => this.#receive(entry));
    if (buffered) for (const entry of timelineList.getEntriesByType(type)) this.#receive(entry);
  }

  takeRecords() {
    return this.#waiting.splice(0);
  }

  disconnect() {
    observers.delete(this);
    [this.#types, this.#waiting] = [[], []];
  }
}

/** @param {PerformanceEntry} entry */
function record(entry) {
  if (entry.entryType !== 'function') timeline.push(entry);
  for (const receive of observers.values()) receive(entry);
  return entry;
}

/** @param {string | number | undefined} mark */
function timeOf(mark) {
  if (typeof mark !== 'string') return mark;
  const found = timeline.findLast(({ name, entryType }) => name === mark && entryType === 'mark');
  if (found) return found.startTime;
  throw new DOMException(`The "${mark}" performance mark has not been set`, 'SyntaxError');
}

/** @type {(name: string, options?: object) => PerformanceEntry} */
export const mark = (name, options) => record(new PerformanceMark(name, options));

/** @type {(name: string, first?: any, last?: string) => PerformanceEntry} */
export const measure = (name, first, last) => {
  const options = typeof first === 'object' ? { end: last, ...first } : { start: first, end: last };
  const { duration, detail } = options;
  const from = timeOf(options.start);
  const end =
    timeOf(options.end) ?? (from !== undefined && duration !== undefined ? from + duration : now());
  const start = from ?? (duration === undefined ? 0 : end - duration);
  return record(new PerformanceMeasure(name, 'measure', start, end - start, detail));
};

/** @type {(type: string) => (name?: string) => void} */
const clearer = (type) => (name) => {
  timeline = timeline.filter((it) => it.entryType !== type || it.name !== (name ?? it.name));
};

export const clearMarks = clearer('mark');
export const clearMeasures = clearer('measure');
export const getEntries = timelineList.getEntries.bind(timelineList);
export const getEntriesByName = timelineList.getEntriesByName.bind(timelineList);
export const getEntriesByType = timelineList.getEntriesByType.bind(timelineList);

/** @type {(action: Function) => (this: unknown, ...args: unknown[]) => unknown} */
export const timerify = (action) =>
  function (...args) {
    const start = now();
    const finish = () =>
      record(new PerformanceEntry(action.name, 'function', start, now() - start, args));
    const result = new.target ? Reflect.construct(action, args) : Reflect.apply(action, this, args);
    if (result instanceof Promise) return result.finally(finish);
    finish();
    return result;
  };

export const perfHooks = withMissing(
  {
    PerformanceEntry,
    PerformanceMark,
    PerformanceMeasure,
    PerformanceObserver,
    PerformanceObserverEntryList,
    constants: {},
    performance,
  },
  'perf_hooks',
  'createHistogram monitorEventLoopDelay',
);
