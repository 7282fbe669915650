// `diagnostics_channel`. The built-in modules publish nothing.

import { requireType } from '../errors.js';
import { defer } from '../schedule.js';

const TRACE_EVENTS = ['start', 'end', 'asyncStart', 'asyncEnd', 'error'];

class Channel {
  /** @type {Function[]} */
  #subscribers = [];
  /** @type {Map<any, Function>} */
  #stores = new Map();

  /** @param {string | symbol} name */
  constructor(name) {
    this.name = name;
  }

  get hasSubscribers() {
    return this.#subscribers.length + this.#stores.size > 0;
  }

  /** @param {Function} subscriber */
  subscribe(subscriber) {
    requireType(subscriber, 'function', 'subscription');
    this.#subscribers = [...this.#subscribers, subscriber];
  }

  /** @param {Function} subscriber */
  unsubscribe(subscriber) {
    const index = this.#subscribers.indexOf(subscriber);
    if (index >= 0) this.#subscribers = this.#subscribers.toSpliced(index, 1);
    return index >= 0;
  }

  /** @param {unknown} message */
  publish(message) {
    for (const subscriber of this.#subscribers) {
      try {
        subscriber(message, this.name);
      } catch (error) {
        defer(() => {
          throw error;
        });
      }
    }
  }

  /** @type {(storage: unknown, transform?: Function) => void} */
  bindStore(storage, transform = (/** @type {unknown} */ it) => it) {
    this.#stores.set(storage, transform);
  }

  /** @param {unknown} storage */
  unbindStore(storage) {
    return this.#stores.delete(storage);
  }

  /** @type {(message: unknown, action: Function, receiver?: unknown, ...args: unknown[]) => any} */
  runStores(message, action, receiver, ...args) {
    let run = () => {
      this.publish(message);
      return Reflect.apply(action, receiver, args);
    };
    for (const [storage, transform] of this.#stores) {
      const inner = run;
      run = () => storage.run(transform(message), inner);
    }
    return run();
  }
}

/** @type {Map<string | symbol, Channel>} */
const channels = new Map();

/** @param {string | symbol} name */
function channel(name) {
  if (!channels.has(name)) channels.set(name, new Channel(name));
  return /** @type {Channel} */ (channels.get(name));
}

/** @param {string | Record<string, Channel>} name */
function tracingChannel(name) {
  const parts = Object.fromEntries(
    TRACE_EVENTS.map((it) => [
      it,
      typeof name === 'string' ? channel(`tracing:${name}:${it}`) : name[it],
    ]),
  );
  /** @type {(context: any, outcome: object) => void} */
  const record = (context, outcome) => {
    Object.assign(context, outcome);
    if ('error' in outcome) parts.error.publish(context);
  };
  /** @type {(context: any, outcome: object) => void} */
  const settle = (context, outcome) => {
    record(context, outcome);
    parts.asyncStart.publish(context);
    parts.asyncEnd.publish(context);
  };
  /** @type {(context: any, action: () => unknown) => unknown} */
  const trace = (context, action) =>
    parts.start.runStores(context, () => {
      try {
        return action();
      } catch (error) {
        record(context, { error });
        throw error;
      } finally {
        parts.end.publish(context);
      }
    });
  return {
    ...parts,
    get hasSubscribers() {
      return Object.values(parts).some((it) => it.hasSubscribers);
    },
    subscribe(/** @type {Record<string, Function>} */ handlers) {
      for (const event of TRACE_EVENTS)
        if (handlers[event]) parts[event].subscribe(handlers[event]);
    },
    unsubscribe: (/** @type {Record<string, Function>} */ handlers) =>
      TRACE_EVENTS.map((it) => !handlers[it] || parts[it].unsubscribe(handlers[it])).every(Boolean),
    /** @type {(action: Function, context?: any, receiver?: unknown, ...args: unknown[]) => unknown} */
    traceSync: (action, context = {}, receiver, ...args) =>
      trace(context, () => (context.result = Reflect.apply(action, receiver, args))),
    /** @type {(action: Function, context?: any, receiver?: unknown, ...args: unknown[]) => unknown} */
    tracePromise: (action, context = {}, receiver, ...args) =>
      trace(context, () =>
        Promise.resolve(Reflect.apply(action, receiver, args)).then(
          (result) => (settle(context, { result }), result),
          (error) => (settle(context, { error }), Promise.reject(error)),
        ),
      ),
    /** @type {(action: Function, position?: number, context?: any, receiver?: unknown, ...args: any[]) => unknown} */
    traceCallback(action, position = -1, context = {}, receiver, ...args) {
      /** @param {unknown[]} results */
      const done = (...results) => {
        settle(context, results[0] ? { error: results[0] } : { result: results[1] });
        return args.at(position)(...results);
      };
      return trace(context, () => Reflect.apply(action, receiver, args.with(position, done)));
    },
  };
}

export const diagnosticsChannel = {
  Channel,
  channel,
  hasSubscribers: (/** @type {string} */ name) => channel(name).hasSubscribers,
  /** @type {(name: string, subscriber: Function) => void} */
  subscribe: (name, subscriber) => channel(name).subscribe(subscriber),
  tracingChannel,
  /** @type {(name: string, subscriber: Function) => boolean} */
  unsubscribe: (name, subscriber) => channel(name).unsubscribe(subscriber),
};
