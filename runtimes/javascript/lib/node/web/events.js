// `Event`, `EventTarget` and their kin.

import { codedError, invalidType } from '../../errors.js';
import { defer } from '../../schedule.js';
import { now } from '../performance.js';
import { showAs } from './show.js';

/** @typedef {{target: object | null, isDispatching: boolean, isStopped: boolean}} Progress */
/** @typedef {{listener: any, capture: boolean, once: boolean, isRemoved: boolean}} Entry */

/** @type {(event: Event) => Progress} */
let progressOf;

export class Event {
  static NONE = 0;
  static CAPTURING_PHASE = 1;
  static AT_TARGET = 2;
  static BUBBLING_PHASE = 3;

  /** @type {Progress} */
  #progress = { target: null, isDispatching: false, isStopped: false };
  #type;
  #options;
  #isPrevented = false;
  #timeStamp = now();
  cancelBubble = false;

  static {
    progressOf = (event) => event.#progress;
  }

  /**
   * @param {unknown} type
   * @param {{bubbles?: boolean, cancelable?: boolean, composed?: boolean}} [options]
   */
  constructor(type, options) {
    if (arguments.length === 0) {
      throw codedError(TypeError, 'ERR_MISSING_ARGS', 'The "type" argument must be specified');
    }
    this.#type = String(type);
    this.#options = { ...options };
    Object.defineProperty(this, 'cancelBubble', { enumerable: false });
  }

  get type() {
    return this.#type;
  }

  get target() {
    return this.#progress.target;
  }

  get srcElement() {
    return this.#progress.target;
  }

  get currentTarget() {
    return this.#progress.isDispatching ? this.#progress.target : null;
  }

  get eventPhase() {
    return this.#progress.isDispatching ? Event.AT_TARGET : Event.NONE;
  }

  get bubbles() {
    return Boolean(this.#options.bubbles);
  }

  get cancelable() {
    return Boolean(this.#options.cancelable);
  }

  get composed() {
    return Boolean(this.#options.composed);
  }

  get defaultPrevented() {
    return this.cancelable && this.#isPrevented;
  }

  get returnValue() {
    return !this.defaultPrevented;
  }

  get isTrusted() {
    return false;
  }

  get timeStamp() {
    return this.#timeStamp;
  }

  composedPath() {
    return this.currentTarget ? [this.currentTarget] : [];
  }

  preventDefault() {
    this.#isPrevented = true;
  }

  stopPropagation() {
    this.cancelBubble = true;
  }

  stopImmediatePropagation() {
    this.#progress.isStopped = true;
  }
}
showAs(Event, 'type defaultPrevented cancelable timeStamp');

export class CustomEvent extends Event {
  #detail;

  /**
   * @param {unknown} type
   * @param {Record<string, any>} [options]
   */
  constructor(type, options) {
    super(type, options);
    this.#detail = options?.detail ?? null;
  }

  get detail() {
    return this.#detail;
  }
}

/** @type {WeakMap<object, Map<string, Entry[]>>} */
const tables = new WeakMap();

/** @type {(target: object, type: unknown) => Entry[]} */
const entriesOf = (target, type) => tables.get(target)?.get(String(type)) ?? [];

/** @type {(target: object, type: unknown) => unknown[]} */
export const listenersOf = (target, type) =>
  entriesOf(target, type).map(({ listener }) => listener);

/** @type {(target: object, type: unknown, listener: unknown, options: any) => Entry | undefined} */
const findEntry = (target, type, listener, options) => {
  const capture = options === true || Boolean(options?.capture);
  return entriesOf(target, type).find((it) => it.listener === listener && it.capture === capture);
};

/** @param {unknown} error */
const raiseLater = (error) =>
  defer(() => {
    throw error;
  });

export class EventTarget {
  constructor() {
    tables.set(this, new Map());
  }

  /** @type {(type: unknown, listener: any, options?: any) => void} */
  addEventListener(type, listener, options) {
    if (listener === null || listener === undefined) return;
    if (Object(listener) !== listener) {
      throw invalidType('listener', 'an instance of EventListener', listener);
    }
    if (options?.signal?.aborted || findEntry(this, type, listener, options)) return;
    const capture = options === true || Boolean(options?.capture);
    const entry = { listener, capture, once: Boolean(options?.once), isRemoved: false };
    tables.get(this)?.set(String(type), [...entriesOf(this, type), entry]);
    const remove = () => this.removeEventListener(type, listener, capture);
    options?.signal?.addEventListener('abort', remove);
  }

  /** @type {(type: unknown, listener: unknown, options?: unknown) => void} */
  removeEventListener(type, listener, options) {
    const entry = findEntry(this, type, listener, options);
    if (!entry) return;
    entry.isRemoved = true;
    tables.get(this)?.set(
      String(type),
      entriesOf(this, type).filter((it) => it !== entry),
    );
  }

  /** @param {Event} event */
  dispatchEvent(event) {
    if (!(event instanceof Event)) throw invalidType('event', 'an instance of Event', event);
    const progress = progressOf(event);
    if (progress.isDispatching) {
      const message = `The event "${event.type}" is already being dispatched`;
      throw codedError(Error, 'ERR_EVENT_RECURSION', message);
    }
    Object.assign(progress, { target: this, isDispatching: true });
    for (const { listener, capture, once, isRemoved } of entriesOf(this, event.type)) {
      if (progress.isStopped) break;
      if (isRemoved) continue;
      if (once) this.removeEventListener(event.type, listener, capture);
      try {
        const isFunction = typeof listener === 'function';
        const result = isFunction ? listener.call(this, event) : listener.handleEvent?.(event);
        result?.then?.(undefined, raiseLater);
      } catch (error) {
        raiseLater(error);
      }
    }
    progress.isDispatching = false;
    return !event.defaultPrevented;
  }
}
showAs(EventTarget, '');

/**
 * Adds a property such as `onabort`, whose value listens to that event.
 * @type {(Kind: Function, type: string) => void}
 */
export const defineHandler = (Kind, type) => {
  /** @type {WeakMap<object, any>} */
  const handlers = new WeakMap();
  Object.defineProperty(Kind.prototype, `on${type}`, {
    get() {
      return handlers.get(this) ?? null;
    },
    set(handler) {
      if (!handlers.has(this)) {
        this.addEventListener(type, (/** @type {Event} */ it) =>
          handlers.get(this)?.call(this, it),
        );
      }
      handlers.set(this, typeof handler === 'function' ? handler : null);
    },
    configurable: true,
  });
};
