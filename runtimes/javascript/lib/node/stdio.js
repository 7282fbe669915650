// `process.stdin`, `process.stdout` and `process.stderr`.

import { Descriptor } from '../descriptor.js';
import { ask, print } from '../host.js';
import { Errno } from '../native.js';
import { defer } from '../schedule.js';
import { DescriptorReader } from './descriptor-streams.js';
import { bytesOf, encode } from './encodings.js';
import { briefError } from './fs/calls.js';
import { SIGNALS } from './signals.js';
import { forgetLifecycle } from './stream/base.js';
import { invalidChunk, nullChunk } from './stream/faults.js';
import { standardOutputs } from './stream/pipe.js';
import { addReadSide } from './stream/readable.js';
import { Writable } from './stream/writable.js';

/** Node reports a closed pipe on the next tick, which a loop that only prints never reaches. */
const MAX_UNREAD_WRITES = 100_000;

/** As the callback of a write, it keeps the stream's first failure from being an error. */
export const ignoreFailure = () => {};

function dieOfClosedPipe() {
  ask({ set_action: [SIGNALS.SIGPIPE, 'default'] });
  ask({ kill: [ask({ identify: 0 }).ids.process, SIGNALS.SIGPIPE] });
}

/** Writes at once, so it needs no queue. It can still be written after `end` and `destroy`. */
export class StandardOutput extends Writable {
  #hasFailed = false;
  #failuresThisTick = 0;

  /** @param {number} fd */
  constructor(fd) {
    super();
    this.fd = fd;
    standardOutputs.add(this);
    // Its own property, so that it works unbound and can be put back after being replaced.
    /** @type {(chunk: unknown, encoding?: any, done?: any) => boolean} */
    this.write = (chunk, encoding, done) => {
      if (typeof encoding === 'function') [encoding, done] = [undefined, encoding];
      let data;
      if (typeof chunk === 'string') data = encoding ? encode(chunk, encoding) : chunk;
      else if (ArrayBuffer.isView(chunk)) data = /** @type {Uint8Array} */ (bytesOf(chunk));
      else throw chunk === null ? nullChunk() : invalidChunk(chunk);
      const failure = print(fd, data);
      if (failure) this.#fail(failure, done);
      else if (typeof done === 'function' && done !== ignoreFailure) defer(() => done(null));
      return !failure;
    };
  }

  /** @type {(failure: number, done: unknown) => void} */
  #fail(failure, done) {
    if (typeof done === 'function' && done !== ignoreFailure) {
      defer(() => done(briefError(failure, 'write')));
    }
    if (++this.#failuresThisTick > MAX_UNREAD_WRITES && failure === Errno.EPIPE) dieOfClosedPipe();
    if (this.#failuresThisTick > 1) return;
    const error = briefError(failure, 'write');
    const isForgiven = done === ignoreFailure && !this.#hasFailed;
    this.#hasFailed = true;
    defer(() => {
      this.#failuresThisTick = 0;
      if (!isForgiven || this.listenerCount('error') > 0) this.emit('error', error);
    });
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

class StandardInput extends DescriptorReader {
  fd = 0;

  constructor() {
    super(new Descriptor(0));
  }

  /** Each cell has its own input. */
  restart() {
    this.descriptor.stopWaiting();
    this.descriptor = new Descriptor(0);
    const { reading, ended, length } = this._readableState;
    const wasRead = reading || ended || length > 0 || this.readableFlowing !== null;
    if (!wasRead && !this.destroyed && this.eventNames().length === 0) return;
    this.unpipe().removeAllListeners();
    forgetLifecycle(this);
    addReadSide(this, { highWaterMark: this.readableHighWaterMark });
  }

  /** Reading ahead while paused would wait for input that the program no longer wants. */
  get wantsInput() {
    return !this.isPaused() || this.listenerCount('readable') > 0;
  }

  _read() {
    super._read();
    if (!this.wantsInput) this.#stopSoon();
  }

  pause() {
    this.#stopSoon();
    return super.pause();
  }

  #stopSoon() {
    defer(() => this.wantsInput || this.stopReading());
  }

  /** @type {(error: unknown, done: (error: unknown) => void) => void} */
  _destroy(error, done) {
    this.descriptor.stopWaiting();
    done(error);
  }
}

export const stdin = new StandardInput();
