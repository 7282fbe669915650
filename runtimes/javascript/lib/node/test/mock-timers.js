// `mock.timers`: a clock that moves only when it is told to.

import { codedError, invalidValue, requireInteger } from '../../errors.js';
import { onAbort } from '../aborting.js';
import { timers, timersPromises } from '../timers.js';

const APIS = ['setTimeout', 'setInterval', 'setImmediate', 'Date', 'scheduler.wait'];

class Timer {
  static count = 0;
  id = ++Timer.count;

  /**
   * @param {() => void} run
   * @param {number} due
   * @param {number | undefined} period
   */
  constructor(run, due, period) {
    this.run = run;
    this.due = due;
    this.period = period;
  }

  ref() {
    return this;
  }

  unref() {
    return this;
  }

  hasRef() {
    return true;
  }

  [Symbol.toPrimitive]() {
    return this.id;
  }
}

/** @param {string} problem */
const invalidState = (problem) =>
  codedError(Error, 'ERR_INVALID_STATE', `Invalid state: ${problem}`);

export class MockTimers {
  #now = 0;
  /** @type {Map<number, Timer>} */
  #waiting = new Map();
  /** @type {(() => void)[] | undefined} */
  #undoers;

  /** @type {(holder: any, name: string, value: unknown) => void} */
  #replace(holder, name, value) {
    const original = holder[name];
    this.#undoers?.push(() => (holder[name] = original));
    holder[name] = value;
  }

  /** @type {(run: () => void, delay: unknown, repeats?: boolean) => Timer} */
  #start(run, delay, repeats) {
    const wait = Math.max(Number(delay) || 0, 0);
    const timer = new Timer(run, this.#now + wait, repeats ? wait || 1 : undefined);
    this.#waiting.set(timer.id, timer);
    return timer;
  }

  /** @type {(delay: unknown, value?: unknown, options?: {signal?: unknown}) => Promise<unknown>} */
  #wait = (delay, value, options) =>
    new Promise((resolve, reject) => {
      onAbort(options?.signal, reject);
      this.#start(() => resolve(value), delay);
    });

  /** @param {string} api */
  #mock(api) {
    if (api === 'scheduler.wait') {
      /** @type {(delay: unknown, options?: object) => unknown} */
      const wait = (delay, options) => this.#wait(delay, undefined, options);
      return this.#replace(timersPromises.scheduler, 'wait', wait);
    }
    if (api === 'Date') {
      const now = () => this.#now;
      const clock = new Proxy(Date, {
        construct: (_, args, made) =>
          Reflect.construct(Date, args.length > 0 ? args : [now()], made),
        apply: () => new Date(now()).toString(),
        get: (_, key) => (key === 'now' ? now : key === 'isMock' || Reflect.get(Date, key)),
      });
      return this.#replace(globalThis, 'Date', clock);
    }
    const isImmediate = api === 'setImmediate';
    /** @type {(action: Function, ...args: unknown[]) => Timer} */
    const start = (action, ...args) =>
      this.#start(() => action(...args), isImmediate ? 0 : args.shift(), api === 'setInterval');
    for (const holder of [globalThis, timers]) {
      this.#replace(holder, api, start);
      this.#replace(
        holder,
        api.replace('set', 'clear'),
        (/** @type {unknown} */ it) => void this.#waiting.delete(Number(it)),
      );
    }
    const wait = this.#wait;
    /** @type {Record<string, (...args: any[]) => unknown>} */
    const promised = {
      setTimeout: wait,
      setImmediate: (value, options) => wait(0, value, options),
      async *setInterval(delay, value, options) {
        for (;;) yield wait(delay, value, options);
      },
    };
    this.#replace(timersPromises, api, promised[api]);
  }

  /** @param {any} [options] */
  enable(options) {
    if (this.#undoers) throw invalidState('MockTimers is already enabled!');
    const { apis = APIS, now = 0 } = Array.isArray(options) ? { apis: options } : (options ?? {});
    for (const api of apis) if (!APIS.includes(api)) throw invalidValue('options.apis', api);
    this.#now = requireInteger(Number(now), 'options.now');
    this.#undoers = [];
    for (const api of apis) this.#mock(api);
  }

  /** @param {number} time */
  setTime(time) {
    if (!this.#undoers)
      throw invalidState('You should enable MockTimers first by calling the .enable function');
    this.#now = requireInteger(time, 'time');
  }

  tick(time = 1) {
    this.setTime(this.#now + requireInteger(time, 'time'));
    for (;;) {
      const [timer] = [...this.#waiting.values()].sort((a, b) => a.due - b.due);
      if (!(timer?.due <= this.#now)) return;
      if (timer.period) timer.due += timer.period;
      else this.#waiting.delete(timer.id);
      timer.run();
    }
  }

  runAll() {
    this.tick(this.#waiting.values().reduce((most, { due }) => Math.max(most, due - this.#now), 0));
  }

  reset() {
    for (const undo of this.#undoers?.reverse() ?? []) undo();
    this.#undoers = undefined;
    this.#waiting.clear();
  }
}
