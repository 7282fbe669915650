// What both sides of a stream share: its construction, its failure and its closing.

import { defer } from '../../schedule.js';
import { alreadyDestroyed, calledTwice } from './faults.js';

/** @typedef {(error?: any) => void} Done */

/**
 * Calls a user's method that takes a callback. Throwing counts as calling it with the error.
 * @type {(start: (done: Done) => void, done: Done, onRepeat?: Done) => void}
 */
export const callOnce = (start, done, onRepeat) => {
  let isDone = false;
  /** @type {Done} */
  const once = (error) => {
    if (isDone) return onRepeat?.(error ?? calledTwice());
    isDone = true;
    done(error);
  };
  try {
    start(once);
  } catch (error) {
    once(error);
  }
};

export class Lifecycle {
  destroyed = false;
  closed = false;
  /** @type {any} */
  errored = null;
  errorEmitted = false;
  closeEmitted = false;
  isConstructed = true;
  #stream;
  /** @type {(() => void) | undefined} */
  #postponedClose;

  /**
   * @param {any} stream
   * @param {{autoDestroy?: boolean, emitClose?: boolean}} options
   */
  constructor(stream, options) {
    this.#stream = stream;
    this.autoDestroy = options.autoDestroy !== false;
    this.emitClose = options.emitClose !== false;
  }

  /** Nothing is read, written or closed until the stream's `_construct` has finished. */
  construct() {
    const stream = this.#stream;
    if (typeof stream._construct !== 'function' || !this.isConstructed) return;
    this.isConstructed = false;
    /** @type {Done} */
    const finish = (error) => {
      this.isConstructed = true;
      if (this.#postponedClose) {
        this.errored ??= error ?? null;
        this.#postponedClose();
      } else if (error) {
        this.fail(error);
      } else {
        stream._readableState?.readAhead();
        stream._writableState?.proceed();
      }
    };
    defer(() =>
      callOnce(
        (done) => stream._construct(done),
        (error) => defer(() => finish(error)),
        (error) => this.fail(error),
      ),
    );
  }

  /** @param {unknown} error */
  fail(error) {
    if (this.destroyed) return;
    if (this.autoDestroy) return void this.#stream.destroy(error);
    this.errored ??= error;
    defer(() => this.#emitError(error));
  }

  /** Called when either side has finished. */
  closeIfDone() {
    const { _readableState: reading, _writableState: writing } = this.#stream;
    const isDone = (reading?.endEmitted ?? true) && (writing?.finished ?? true);
    if (isDone && this.autoDestroy) this.#stream.destroy();
  }

  /** @type {(error: unknown, callback?: Done) => void} */
  destroy(error, callback) {
    if (this.destroyed) return callback?.();
    const writing = this.#stream._writableState;
    if (writing) defer(() => writing.abandon(alreadyDestroyed));
    this.destroyed = true;
    if (error) this.errored ??= error;
    if (this.isConstructed) this.#close(error, callback);
    else this.#postponedClose = () => this.#close(this.errored, callback);
  }

  /** @type {(cause: unknown, callback?: Done) => void} */
  #close(cause, callback) {
    callOnce(
      (done) => this.#stream._destroy(cause || null, done),
      (error) => {
        if (error) this.errored ??= error;
        this.closed = true;
        callback?.(error);
        defer(() => {
          if (error) this.#emitError(error);
          this.closeEmitted = true;
          if (this.emitClose) this.#stream.emit('close');
        });
      },
    );
  }

  /** @param {unknown} error */
  #emitError(error) {
    if (this.errorEmitted) return;
    this.errorEmitted = true;
    this.#stream.emit('error', error);
  }
}
