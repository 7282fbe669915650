// `MessageChannel` and `BroadcastChannel`, within one process.

import { codedError } from '../../errors.js';
import { Queue } from '../stream/queue.js';
import { setImmediate } from '../timers.js';
import { CLONE, structuredClone } from './clone.js';
import { DOMException } from './dom-exception.js';
import { defineHandler, Event, EventTarget } from './events.js';
import { showAs } from './show.js';

export class MessageEvent extends Event {
  /**
   * @param {unknown} type
   * @param {Record<string, any>} [options]
   */
  constructor(type, options = {}) {
    super(type, options);
    const { data = null, origin = '', lastEventId = '', source = null, ports = [] } = options;
    Object.assign(this, { data, origin, lastEventId, source, ports });
  }
}

/** @type {(first: MessagePort, second: MessagePort) => void} */
let entangle;
/** @type {(port: MessagePort) => {message: unknown} | undefined} */
export let receiveMessageOnPort;

/** A port never keeps the process alive: no other thread could post to it. */
export class MessagePort extends EventTarget {
  /** @type {MessagePort | undefined} */
  #other;
  /** @type {Queue<any>} */
  #inbox = new Queue();
  #isStarted = false;
  #isRef = false;
  /** @type {WeakMap<Function, Function>} */
  #wrappers = new WeakMap();

  static {
    entangle = (first, second) => {
      [first.#other, second.#other] = [second, first];
    };
    receiveMessageOnPort = (port) =>
      port.#inbox.length > 0 ? { message: port.#inbox.shift().data } : undefined;
  }

  #deliver() {
    while (this.#isStarted && this.#inbox.length > 0) this.dispatchEvent(this.#inbox.shift());
  }

  /** @type {(message: unknown, options?: any) => void} */
  postMessage(message, options) {
    const transfer = [...(options?.transfer ?? (options?.[Symbol.iterator] ? options : []))];
    const data = structuredClone(message, { transfer });
    const ports = transfer.filter((it) => it instanceof MessagePort);
    const other = this.#other;
    if (!other) return;
    other.#inbox.push(new MessageEvent('message', { data, ports }));
    setImmediate(() => other.#deliver());
  }

  start() {
    this.#isStarted = true;
    if (this.#inbox.length > 0) setImmediate(() => this.#deliver());
  }

  /** @param {Function} [done] */
  close(done) {
    if (done) this.once('close', done);
    for (const port of this.#other ? [this, this.#other] : []) {
      port.#other = undefined;
      setImmediate(() => port.dispatchEvent(new Event('close')));
    }
  }

  /** @type {EventTarget['addEventListener']} */
  addEventListener(type, listener, options) {
    super.addEventListener(type, listener, options);
    if (type === 'message') this.ref().start();
  }

  /** @type {(type: string, listener: Function, options?: object) => this} */
  on(type, listener, options) {
    const wrapper =
      this.#wrappers.get(listener) ??
      ((/** @type {any} */ event) =>
        listener.call(this, event.type === 'message' ? event.data : event));
    this.#wrappers.set(listener, wrapper);
    this.addEventListener(type, wrapper, options);
    return this;
  }

  /** @type {(type: string, listener: Function) => this} */
  once(type, listener) {
    return this.on(type, listener, { once: true });
  }

  /** @type {(type: string, listener: Function) => this} */
  off(type, listener) {
    this.removeEventListener(type, this.#wrappers.get(listener));
    return this;
  }

  ref() {
    this.#isRef = true;
    return this;
  }

  unref() {
    this.#isRef = false;
    return this;
  }

  hasRef() {
    return this.#isRef;
  }

  /** @param {boolean} isTransferred */
  [CLONE](isTransferred) {
    if (isTransferred) return this;
    const message =
      'Object that needs transfer was found in message but not listed in transferList';
    throw codedError(TypeError, 'ERR_MISSING_TRANSFERABLE_IN_TRANSFER_LIST', message);
  }
}
const { on, off } = MessagePort.prototype;
Object.assign(MessagePort.prototype, { addListener: on, removeListener: off });
defineHandler(MessagePort, 'message');
defineHandler(MessagePort, 'messageerror');
showAs(MessagePort, '');

export class MessageChannel {
  port1 = new MessagePort();
  port2 = new MessagePort();

  constructor() {
    entangle(this.port1, this.port2);
  }
}

/** @type {Set<BroadcastChannel>} */
const openChannels = new Set();

export class BroadcastChannel extends EventTarget {
  /** @param {unknown} name */
  constructor(name) {
    super();
    this.name = String(name);
    openChannels.add(this);
  }

  /** @param {unknown} message */
  postMessage(message) {
    if (!openChannels.has(this))
      throw new DOMException('BroadcastChannel is closed.', 'InvalidStateError');
    for (const channel of openChannels) {
      if (channel === this || channel.name !== this.name) continue;
      const event = new MessageEvent('message', { data: structuredClone(message) });
      setImmediate(() => openChannels.has(channel) && channel.dispatchEvent(event));
    }
  }

  close() {
    openChannels.delete(this);
  }

  ref() {
    return this;
  }

  unref() {
    return this;
  }
}
defineHandler(BroadcastChannel, 'message');
showAs(BroadcastChannel, 'name');
