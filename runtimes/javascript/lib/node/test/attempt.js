// One call of a test's or a hook's function, which may be cut short.

import { setTimeout } from '../timers.js';
import { thrownFailure, verdict } from './failure.js';

/** @import { Failure } from './failure.js' */

export class Attempt {
  isOver = false;
  /** @type {Failure | undefined} */
  failure;
  /** @type {PromiseWithResolvers<Failure | undefined>} */
  #outcome = Promise.withResolvers();
  #timer;

  /** @param {number} timeout */
  constructor(timeout) {
    if (timeout === Infinity) return;
    const expire = () =>
      this.end(verdict('testTimeoutFailure', `test timed out after ${timeout}ms`));
    this.#timer = setTimeout(expire, timeout).unref();
  }

  get outcome() {
    return this.#outcome.promise;
  }

  /** @param {Failure} [failure] */
  end(failure) {
    if (this.isOver) return;
    this.isOver = true;
    this.failure = failure;
    this.#timer?.close();
    this.#outcome.resolve(failure);
  }

  /**
   * A function with a second parameter finishes by calling that.
   * @type {(action: Function, context: object, failureType: string) => void}
   */
  call(action, context, failureType) {
    /** @param {unknown} error */
    const fail = (error) => this.end(thrownFailure(failureType, error));
    try {
      if (action.length !== 2) {
        Promise.resolve(action.call(context, context)).then(() => this.end(), fail);
        return;
      }
      const { promise, resolve, reject } = Promise.withResolvers();
      promise.then(() => this.end(), fail);
      /** @param {unknown} error */
      const done = (error) => (error ? reject(error) : resolve(null));
      const returned = action.call(context, context, done);
      if (typeof returned?.then !== 'function') return;
      const message = 'passed a callback but also returned a Promise';
      this.end(verdict('callbackAndPromisePresent', message));
      returned.then(undefined, fail);
    } catch (error) {
      fail(error);
    }
  }
}
