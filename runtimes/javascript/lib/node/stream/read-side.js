// The reading direction: a buffer that `push` fills and that `read` empties.

import { codedError } from '../../errors.js';
import { defer } from '../../schedule.js';
import { asBuffer, Buffer, concat } from '../buffer.js';
import { bytesOf } from '../encodings.js';
import { StringDecoder } from '../string-decoder.js';
import { Side } from './base.js';
import { invalidChunk } from './faults.js';
import { connectionsOf } from './pipe.js';
import { Queue } from './queue.js';

export class ReadSide extends Side {
  /** @type {Queue<any>} */
  buffer = new Queue();
  /** @type {boolean | null} */
  flowing = null;
  /** @type {any} */
  decoder = null;
  ended = false;
  endEmitted = false;
  dataEmitted = false;
  /** `_read` has been called, and has not pushed yet. */
  reading = false;
  /** Chunks pushed now are buffered, so that `data` never fires inside `_read`. */
  sync = true;
  needReadable = false;
  #isAnnouncing = false;
  #isReadingAhead = false;
  #isResuming = false;

  get pipes() {
    return connectionsOf(this.stream).map(({ target }) => target);
  }

  /** @returns {string | null} */
  get encoding() {
    return this.decoder?.encoding ?? null;
  }

  /** @param {string} encoding */
  setEncoding(encoding) {
    this.decoder = new StringDecoder(encoding);
    if (this.objectMode) return;
    const parts = this.buffer.takeAll().map((chunk) => this.decoder.write(chunk));
    const text = parts.join('');
    if (text) this.buffer.push(text);
    this.length = text.length;
  }

  /** @type {(chunk: any, encoding: string | undefined, isFirst: boolean) => any} */
  #convert(chunk, encoding, isFirst) {
    if (typeof chunk === 'string') {
      encoding ||= this.defaultEncoding;
      if (encoding === this.encoding) return chunk;
      chunk = Buffer.from(chunk, encoding);
    } else if (!(chunk instanceof Buffer)) {
      chunk = asBuffer(/** @type {Uint8Array} */ (bytesOf(chunk)));
    }
    if (!this.decoder) return chunk;
    return isFirst ? chunk.toString(this.encoding) : this.decoder.write(chunk);
  }

  /**
   * Returns whether more is wanted.
   * @type {(chunk: any, encoding: string | undefined, isFirst: boolean) => boolean}
   */
  add(chunk, encoding, isFirst) {
    if (!isFirst || chunk === null) this.reading = false;
    if (chunk === null) {
      this.#end();
      return false;
    }
    if (!this.objectMode && chunk !== undefined) {
      if (typeof chunk !== 'string' && !ArrayBuffer.isView(chunk)) {
        return this.#refuse(invalidChunk(chunk));
      }
      chunk = this.#convert(chunk, encoding, isFirst);
    }
    if (this.objectMode || chunk?.length > 0) {
      if (isFirst && this.endEmitted) {
        const message = 'stream.unshift() after end event';
        return this.#refuse(codedError(Error, 'ERR_STREAM_UNSHIFT_AFTER_END_EVENT', message));
      }
      if (!isFirst && this.ended) {
        const message = 'stream.push() after EOF';
        return this.#refuse(codedError(Error, 'ERR_STREAM_PUSH_AFTER_EOF', message));
      }
      if (this.isBroken) return false;
      this.#accept(chunk, isFirst);
    }
    this.readAhead();
    return !this.ended && (this.length < this.highWaterMark || this.length === 0);
  }

  /** @param {Error} error */
  #refuse(error) {
    this.life.fail(error);
    return false;
  }

  /** @type {(chunk: unknown, isFirst: boolean) => void} */
  #accept(chunk, isFirst) {
    if (this.flowing && this.length === 0 && !this.sync && this.stream.listenerCount('data') > 0) {
      this.dataEmitted = true;
      this.stream.emit('data', chunk);
      return;
    }
    this.length += this.sizeOf(chunk);
    if (isFirst) this.buffer.unshift(chunk);
    else this.buffer.push(chunk);
    if (this.needReadable) this.announce();
  }

  #end() {
    if (this.ended) return;
    const rest = this.decoder?.end();
    if (rest) {
      this.buffer.push(rest);
      this.length += this.sizeOf(rest);
    }
    this.ended = true;
    if (this.sync) this.announce();
    else this.#emitReadable();
  }

  /** Emits `readable` on the next tick. */
  announce() {
    this.needReadable = false;
    if (this.#isAnnouncing) return;
    this.#isAnnouncing = true;
    defer(() => this.#emitReadable());
  }

  #emitReadable() {
    if (!this.isBroken && !this.endEmitted && (this.length > 0 || this.ended)) {
      this.stream.emit('readable');
    }
    this.#isAnnouncing = false;
    this.needReadable = !this.flowing && !this.ended && this.length <= this.highWaterMark;
    this.#flow();
  }

  /** Fills the buffer up to its mark, on the next tick. */
  readAhead() {
    if (this.#isReadingAhead || !this.life.isConstructed) return;
    if (!this.dataEmitted && !this.needReadable && this.length === 0 && !this.flowing) return;
    this.#isReadingAhead = true;
    defer(() => {
      for (let before = -1; before !== this.length && !this.ended && !this.reading;) {
        if (this.length >= this.highWaterMark && !(this.flowing && this.length === 0)) break;
        before = this.length;
        this.stream.read(0);
      }
      this.#isReadingAhead = false;
    });
  }

  /** @param {number | undefined} wanted */
  #available(wanted) {
    if (this.length === 0 || (wanted !== undefined && wanted <= 0)) return 0;
    if (this.objectMode) return 1;
    if (wanted === undefined) return this.flowing ? this.buffer.first.length : this.length;
    if (wanted <= this.length) return wanted;
    return this.ended ? this.length : 0;
  }

  /** @param {number} size */
  #take(size) {
    this.length -= size;
    if (this.objectMode || this.buffer.first.length === size) return this.buffer.shift();
    const parts = [];
    for (let missing = size; missing > 0;) {
      const chunk = this.buffer.shift();
      if (chunk.length > missing) this.buffer.unshift(chunk.slice(missing));
      parts.push(chunk.slice(0, missing));
      missing -= chunk.length;
    }
    return this.decoder ? parts.join('') : concat(parts);
  }

  #askForMore() {
    if (this.ended || this.reading || this.isBroken || !this.life.isConstructed) return;
    this.reading = this.sync = true;
    if (this.length === 0) this.needReadable = true;
    try {
      this.stream._read(this.highWaterMark);
    } catch (error) {
      this.life.fail(error);
    }
    this.sync = false;
  }

  /** @param {number | undefined} wanted */
  read(wanted) {
    if (wanted && wanted > this.highWaterMark) {
      this.highWaterMark = 2 ** Math.ceil(Math.log2(wanted));
    }
    if (wanted !== 0) this.#isAnnouncing = false;
    const isFull = this.length > 0 && this.length >= this.highWaterMark;
    if (wanted === 0 && this.needReadable && (isFull || this.ended)) {
      if (this.length === 0) this.#finish();
      else this.announce();
      return null;
    }
    const left = this.length - this.#available(wanted);
    if (this.needReadable || this.length === 0 || left < this.highWaterMark) this.#askForMore();

    const size = this.#available(wanted);
    const chunk = size > 0 ? this.#take(size) : null;
    if (size === 0) this.needReadable = this.length <= this.highWaterMark;
    if (this.length === 0) {
      if (this.ended) this.#finish();
      else this.needReadable = true;
    }
    if (size > 0 && !this.life.errorEmitted && !this.life.closeEmitted) {
      this.dataEmitted = true;
      this.stream.emit('data', chunk);
    }
    return chunk;
  }

  #finish() {
    if (this.endEmitted) return;
    defer(() => {
      const { life, stream } = this;
      if (this.endEmitted || this.length > 0 || life.errored || life.closeEmitted) return;
      this.endEmitted = true;
      stream.emit('end');
      if (stream.allowHalfOpen !== false || !stream.writable) life.closeIfDone();
      else defer(() => stream.writable && stream.end());
    });
  }

  resume() {
    if (this.flowing) return;
    // A `readable` listener takes over the pace.
    this.flowing = this.stream.listenerCount('readable') === 0;
    if (this.#isResuming) return;
    this.#isResuming = true;
    defer(() => {
      if (!this.reading) this.stream.read(0);
      this.#isResuming = false;
      this.stream.emit('resume');
      this.#flow();
      if (this.flowing && !this.reading) this.stream.read(0);
    });
  }

  #flow() {
    while (this.flowing && this.stream.read() !== null);
  }
}
