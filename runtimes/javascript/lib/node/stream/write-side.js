// The writing direction: hands chunks to `_write` one at a time, and queues the rest.

import { codedError } from '../../errors.js';
import { defer } from '../../schedule.js';
import { asBuffer, Buffer } from '../buffer.js';
import { bytesOf, codecFor } from '../encodings.js';
import { Side } from './base.js';
import { alreadyDestroyed, calledTwice, invalidChunk, nullChunk } from './faults.js';
import { callOnce } from './lifecycle.js';
import { Queue } from './queue.js';

/** @import { Done } from './lifecycle.js' */
/** @typedef {{chunk: any, encoding: string | undefined, callback: Done | undefined}} Write */

export class WriteSide extends Side {
  /** @type {Queue<Write>} */
  buffered = new Queue();
  decodeStrings = true;
  corked = 0;
  writing = false;
  needDrain = false;
  ended = false;
  finished = false;
  /** Writes, and `_final`, whose callbacks are still owed. */
  #owed = 0;
  #hasCalledFinal = false;
  #isFlushing = false;
  /** @type {Done[]} */
  #endCallbacks = [];

  /** @type {(chunk: any, encoding: string | undefined, callback?: Done) => Write} */
  #toWrite(chunk, encoding, callback) {
    if (chunk === null) throw nullChunk();
    if (encoding && encoding !== 'buffer') codecFor(encoding);
    encoding ||= this.defaultEncoding;
    if (this.objectMode) return { chunk, encoding, callback };
    if (typeof chunk === 'string') {
      if (!this.decodeStrings) return { chunk, encoding, callback };
      chunk = Buffer.from(chunk, encoding);
    } else if (!(chunk instanceof Buffer)) {
      if (!ArrayBuffer.isView(chunk)) throw invalidChunk(chunk);
      chunk = asBuffer(/** @type {Uint8Array} */ (bytesOf(chunk)));
    }
    return { chunk, encoding: 'buffer', callback };
  }

  /**
   * Returns whether there is room for more.
   * @type {(chunk: unknown, encoding: string | undefined, callback?: Done) => boolean}
   */
  write(chunk, encoding, callback) {
    const write = this.#toWrite(chunk, encoding, callback);
    if (this.ended || this.destroyed) {
      const error = this.ended
        ? codedError(Error, 'ERR_STREAM_WRITE_AFTER_END', 'write after end')
        : alreadyDestroyed('write');
      if (callback) defer(() => callback(error));
      this.life.fail(error);
      return false;
    }
    this.length += this.sizeOf(write.chunk);
    this.#owed++;
    const hadRoom = this.length < this.highWaterMark;
    if (!hadRoom) this.needDrain = true;
    if (this.#canWrite && this.buffered.length === 0) this.#start([write]);
    else this.buffered.push(write);
    return hadRoom && !this.isBroken;
  }

  get #canWrite() {
    return !this.writing && !this.corked && !this.isBroken && this.life.isConstructed;
  }

  /** @param {Write[]} writes */
  #start(writes) {
    let [isSync, isDone] = [true, false];
    /** @type {Done} */
    const done = (error) => {
      if (isDone) return this.life.fail(calledTwice());
      isDone = true;
      this.writing = false;
      for (const { chunk } of writes) this.length -= this.sizeOf(chunk);
      if (error) this.life.errored ??= error;
      else this.#flush();
      if (isSync) defer(() => this.#afterWrite(writes, error));
      else this.#afterWrite(writes, error);
    };
    this.writing = true;
    if (writes.length > 1) this.stream._writev(writes, done);
    else this.stream._write(writes[0].chunk, writes[0].encoding, done);
    isSync = false;
  }

  #flush() {
    if (this.#isFlushing) return;
    this.#isFlushing = true;
    while (this.#canWrite && this.buffered.length > 0) {
      this.#start(this.stream._writev ? this.buffered.takeAll() : [this.buffered.shift()]);
    }
    this.#isFlushing = false;
  }

  /** @type {(writes: Write[], error: unknown) => void} */
  #afterWrite(writes, error) {
    if (this.needDrain && this.length === 0 && !this.ended && !this.isBroken) {
      this.needDrain = false;
      this.stream.emit('drain');
    }
    this.#owed -= writes.length;
    for (const { callback } of writes) callback?.(error ?? null);
    if (this.isBroken) this.abandon(alreadyDestroyed);
    if (error) this.life.fail(error);
    else this.#finishIfDone();
  }

  /**
   * Fails whatever still waits.
   * @param {(method: string) => Error} fallback For a stream that has no error of its own.
   */
  abandon(fallback) {
    if (this.writing) return;
    for (const { chunk, callback } of this.buffered.takeAll()) {
      this.length -= this.sizeOf(chunk);
      callback?.(this.errored ?? fallback('write'));
    }
    for (const callback of this.#endCallbacks.splice(0)) callback(this.errored ?? fallback('end'));
  }

  /** Goes on after being corked or under construction. */
  proceed() {
    this.#flush();
    this.#finishIfDone();
  }

  /** @param {Done} [callback] */
  end(callback) {
    const wasOver = this.finished || this.destroyed;
    if (callback && wasOver) {
      const message = 'Cannot call end after a stream was finished';
      const error = this.finished
        ? codedError(Error, 'ERR_STREAM_ALREADY_FINISHED', message)
        : alreadyDestroyed('end');
      defer(() => callback(error));
    } else if (callback) {
      this.#endCallbacks.push(callback);
    }
    this.corked = 0;
    this.#flush();
    if (this.errored) return;
    this.ended = true;
    this.#finishIfDone();
  }

  #finishIfDone() {
    const isIdle = this.length === 0 && this.buffered.length === 0 && this.#canWrite;
    if (!this.ended || !isIdle || this.finished) return;
    if (!this.#hasCalledFinal) this.#callFinal();
    else if (this.#owed === 0) this.#finishSoon();
  }

  #callFinal() {
    const { stream, life } = this;
    this.#hasCalledFinal = true;
    this.#owed++;
    callOnce(
      (done) => (typeof stream._final === 'function' ? stream._final(done) : done()),
      (error) => {
        this.#owed--;
        if (error) return life.fail(error);
        if (!this.isBroken) stream.emit('prefinish');
        this.#finishIfDone();
      },
      (error) => life.fail(error),
    );
  }

  #finishSoon() {
    this.#owed++;
    defer(() => {
      if (this.errored) return;
      this.finished = true;
      for (const callback of this.#endCallbacks.splice(0)) callback(null);
      this.stream.emit('finish');
      this.life.closeIfDone();
    });
  }
}
