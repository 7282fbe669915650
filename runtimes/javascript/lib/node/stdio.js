// `process.stdin`, `process.stdout` and `process.stderr`.

import { print } from '../host.js';
import { CURRENT_POSITION, native } from '../native.js';
import { defer } from '../schedule.js';
import { asBuffer } from './buffer.js';
import { bytesOf, encode } from './encodings.js';
import { systemError } from './fs/calls.js';
import { forgetLifecycle } from './stream/base.js';
import { invalidChunk, nullChunk } from './stream/faults.js';
import { standardOutputs } from './stream/pipe.js';
import { addReadSide, Readable } from './stream/readable.js';
import { Writable } from './stream/writable.js';
import { setImmediate } from './timers.js';

const READ_SIZE = 64 * 1024;

/** Writes at once, so it needs no queue. It can still be written after `end` and `destroy`. */
export class StandardOutput extends Writable {
  /** @param {number} fd */
  constructor(fd) {
    super();
    this.fd = fd;
    standardOutputs.add(this);
    // Its own property, so that it works unbound and can be put back after being replaced.
    /** @type {(chunk: unknown, encoding?: any, done?: any) => boolean} */
    this.write = (chunk, encoding, done) => {
      if (typeof encoding === 'function') [encoding, done] = [undefined, encoding];
      if (typeof chunk === 'string') print(fd, encoding ? encode(chunk, encoding) : chunk);
      else if (ArrayBuffer.isView(chunk)) print(fd, /** @type {Uint8Array} */ (bytesOf(chunk)));
      else throw chunk === null ? nullChunk() : invalidChunk(chunk);
      if (typeof done === 'function') defer(() => done(null));
      return true;
    };
  }

  /** @param {any[]} args */
  end(...args) {
    const [chunk, encoding] = args.filter((argument) => typeof argument !== 'function');
    if (chunk !== undefined && chunk !== null) this.write(chunk, encoding);
    defer(() => {
      args.find((argument) => typeof argument === 'function')?.(null);
      this.emit('finish');
      this.destroy();
    });
    return this;
  }

  /** @param {unknown} [error] */
  destroy(error) {
    defer(() => {
      if (error) this.emit('error', error);
      this.emit('close');
    });
    return this;
  }
}

class StandardInput extends Readable {
  fd = 0;
  #isWaiting = false;
  #isRef = true;

  constructor() {
    super({ highWaterMark: READ_SIZE });
  }

  /** Each cell has its own input. */
  restart() {
    if (this.readableFlowing === null && !this.destroyed && this.eventNames().length === 0) return;
    this.unpipe().removeAllListeners();
    forgetLifecycle(this);
    addReadSide(this, { highWaterMark: READ_SIZE });
    this.#isWaiting = false;
  }

  _read() {
    if (this.#isWaiting) return;
    this.#isWaiting = true;
    const side = this._readableState;
    const turn = setImmediate(() => side === this._readableState && this.#readPiece());
    if (!this.#isRef) turn.unref();
  }

  #readPiece() {
    this.#isWaiting = false;
    if (this.destroyed) return;
    // Reading ahead while paused would wait for input that the program no longer wants.
    if (this.isPaused() && this.listenerCount('readable') === 0) {
      this._readableState.reading = false;
      return;
    }
    const bytes = new Uint8Array(READ_SIZE);
    const count = native.read(this.fd, bytes, CURRENT_POSITION);
    if (count < 0) this.destroy(systemError(count, 'read'));
    else this.push(count > 0 ? asBuffer(bytes.slice(0, count)) : null);
  }

  ref() {
    this.#isRef = true;
    return this;
  }

  unref() {
    this.#isRef = false;
    return this;
  }
}

export const stdin = new StandardInput();
