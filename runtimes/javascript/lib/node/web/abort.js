// `AbortController` and `AbortSignal`.

import { codedError, requireInteger } from '../../errors.js';
import { checkSignal } from '../aborting.js';
import { timers } from '../timers.js';
import { DOMException } from './dom-exception.js';
import { defineHandler, Event, EventTarget } from './events.js';
import { showAs } from './show.js';

const PERMIT = Symbol('permit');

/** @type {(signal: AbortSignal, reason: unknown) => void} */
let abort;

export class AbortSignal extends EventTarget {
  /** @type {unknown} */
  #reason;

  static {
    abort = (signal, reason = new DOMException('This operation was aborted', 'AbortError')) => {
      if (signal.aborted) return;
      signal.#reason = reason;
      signal.dispatchEvent(new Event('abort'));
    };
  }

  /** @param {symbol} permit */
  constructor(permit) {
    if (permit !== PERMIT)
      throw codedError(TypeError, 'ERR_ILLEGAL_CONSTRUCTOR', 'Illegal constructor');
    super();
  }

  /** @param {unknown} [reason] */
  static abort(reason) {
    const signal = new AbortSignal(PERMIT);
    abort(signal, reason);
    return signal;
  }

  /** @param {number} delay */
  static timeout(delay) {
    const signal = new AbortSignal(PERMIT);
    const expire = () =>
      abort(signal, new DOMException('The operation was aborted due to timeout', 'TimeoutError'));
    timers.setTimeout(expire, requireInteger(delay, 'delay', 0, 2 ** 32 - 1)).unref();
    return signal;
  }

  /** @param {Iterable<AbortSignal>} sources */
  static any(sources) {
    const signal = new AbortSignal(PERMIT);
    for (const source of sources) {
      checkSignal(source);
      if (source.aborted) abort(signal, source.reason);
      else source.addEventListener('abort', () => abort(signal, source.reason), { signal });
    }
    return signal;
  }

  get aborted() {
    return this.#reason !== undefined;
  }

  get reason() {
    return this.#reason;
  }

  throwIfAborted() {
    if (this.aborted) throw this.#reason;
  }
}
defineHandler(AbortSignal, 'abort');
showAs(AbortSignal, 'aborted');

export class AbortController {
  #signal = new AbortSignal(PERMIT);

  get signal() {
    return this.#signal;
  }

  /** @param {unknown} [reason] */
  abort(reason) {
    abort(this.#signal, reason);
  }
}
showAs(AbortController, 'signal');
