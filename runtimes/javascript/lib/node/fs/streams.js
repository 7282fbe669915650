// `fs.ReadStream` and `fs.WriteStream`.

import { refuseOptions, requireInteger } from '../../errors.js';
import { cancel, dropCount, newTask, waitingImmediates } from '../../schedule.js';
import { asBuffer, concat } from '../buffer.js';
import { extend } from '../stream/base.js';
import { Readable } from '../stream/readable.js';
import { Writable } from '../stream/writable.js';
import { setImmediate } from '../timers.js';
import { pathText } from './calls.js';
import { close, open, read, write } from './contents.js';

/** @import { Task } from '../../schedule.js' */
/** @import { Done } from '../stream/lifecycle.js' */

const READ_SIZE = 64 * 1024;

/**
 * For each stream, the result that it waits for, and `dropCount` when it was last used.
 * @type {WeakMap<object, {step?: Task, dropCount: number}>}
 */
const progress = new WeakMap();

/** @type {(stream: object, deliver: () => void) => void} */
const deliverNextTurn = (stream, deliver) => {
  const state = progress.get(stream) ?? { dropCount };
  state.step = newTask(() => {
    state.step = undefined;
    deliver();
  });
  waitingImmediates.add(state.step);
};

/**
 * Like the other asynchronous calls: the work at once, and its result on the next turn.
 * @type {<T>(stream: object, work: () => T, done: (error: unknown, result?: T) => void) => void}
 */
const later = (stream, work, done) => {
  try {
    const result = work();
    deliverNextTurn(stream, () => done(null, result));
  } catch (error) {
    deliverNextTurn(stream, () => done(error));
  }
};

/**
 * A cell that fails loses its pending work. A stream that a later cell writes to takes its own up
 * again, or it would buffer for ever.
 * @param {any} stream
 */
function resumeAfterFailedCell(stream) {
  const state = progress.get(stream);
  if (!state || state.dropCount === dropCount) return;
  const { life, writing } = stream._writableState;
  if (state.step) {
    cancel(state.step);
    deliverNextTurn(stream, state.step.run);
  } else if (!life.isConstructed) {
    life.isConstructed = true;
    life.construct();
  } else if (writing && !life.destroyed) {
    throw new Error('An earlier cell was stopped partway through a write to this stream');
  }
  state.dropCount = dropCount;
}

/** @type {(given: any, where: string) => Record<string, any>} */
const streamOptions = (given, where) => {
  refuseOptions(where, given, ['fs']);
  const options = typeof given === 'string' ? { encoding: given } : { ...given };
  if (options.start !== undefined) requireInteger(options.start, 'start');
  return { ...options, autoDestroy: options.autoClose ?? true };
};

/** @type {(stream: any, path: unknown, options: Record<string, any>, flags: string) => void} */
const attachFile = (stream, path, options, flags) => {
  const handle = typeof options.fd === 'object' ? options.fd : null;
  stream.fd = (handle ? handle.fd : options.fd) ?? null;
  if (stream.fd === null) {
    stream.path = path instanceof Uint8Array ? path : pathText(path);
    stream.flags = options.flags ?? flags;
    stream.mode = options.mode ?? 0o666;
  }
  stream.start = stream.pos = options.start;
  if (handle) stream.once('close', () => (handle.fd = -1));
};

/** @type {Record<string, any> & ThisType<any>} */
const fileMembers = {
  get pending() {
    return this.fd === null;
  },
  _construct(/** @type {Done} */ done) {
    if (this.fd !== null) return done();
    later(
      this,
      () => open(this.path, this.flags, this.mode === 0o666 ? undefined : this.mode),
      (error, fd) => {
        if (error) return done(error);
        this.fd = fd;
        done();
        this.emit('open', fd);
        this.emit('ready');
      },
    );
  },
  _destroy(/** @type {unknown} */ cause, /** @type {Done} */ done) {
    const { fd } = this;
    this.fd = null;
    if (fd === null) return done(cause);
    later(
      this,
      () => close(fd),
      (error) => done(cause ?? error),
    );
  },
  close(/** @type {Function | undefined} */ done) {
    resumeAfterFailedCell(this);
    if (done && this.closed) setImmediate(done);
    else if (done) this.once('close', done);
    if (this.writable) this.once('finish', () => this.destroy()).end();
    else if (!this.writableEnded || this.writableFinished) this.destroy();
  },
};

/**
 * These are functions and not classes, so that older code can write `ReadStream.call(this)`.
 * @type {any}
 */
export const ReadStream = /** @this {any} */ function ReadStream(/** @type {any[]} */ ...args) {
  if (!(this instanceof ReadStream)) return Reflect.construct(ReadStream, args);
  const stream = /** @type {any} */ (this);
  const options = streamOptions(args[1], 'fs.createReadStream');
  Readable.call(stream, { ...options, highWaterMark: options.highWaterMark ?? READ_SIZE });
  attachFile(stream, args[0], options, 'r');
  stream.end = options.end ?? Infinity;
  if (stream.end !== Infinity) requireInteger(stream.end, 'end', options.start ?? 0);
  stream.bytesRead = 0;
};
extend(ReadStream, Readable, fileMembers, {
  /** @param {number} size */
  _read(size) {
    const left = this.end + 1 - (this.pos ?? this.bytesRead);
    const bytes = new Uint8Array(Math.min(size, left));
    later(
      this,
      () => read(this.fd, bytes, 0, bytes.length, this.pos),
      (error, count = 0) => {
        if (error) return this._readableState.life.fail(error);
        this.bytesRead += count;
        if (this.pos !== undefined) this.pos += count;
        this.push(
          count > 0 ? asBuffer(count < bytes.length ? bytes.slice(0, count) : bytes) : null,
        );
      },
    );
  },
});

/** @type {any} */
export const WriteStream = /** @this {any} */ function WriteStream(/** @type {any[]} */ ...args) {
  if (!(this instanceof WriteStream)) return Reflect.construct(WriteStream, args);
  const stream = /** @type {any} */ (this);
  const options = streamOptions(args[1], 'fs.createWriteStream');
  Writable.call(stream, { ...options, decodeStrings: true });
  attachFile(stream, args[0], options, 'w');
  if (options.encoding) stream.setDefaultEncoding(options.encoding);
  stream.bytesWritten = 0;
  progress.set(stream, { dropCount });
};
extend(WriteStream, Writable, fileMembers, {
  /** @type {(this: any, chunk: unknown, encoding?: unknown, done?: unknown) => boolean} */
  write(chunk, encoding, done) {
    resumeAfterFailedCell(this);
    return Writable.prototype.write.call(this, chunk, encoding, done);
  },
  /** @type {(this: any, ...args: unknown[]) => unknown} */
  end(...args) {
    resumeAfterFailedCell(this);
    return Writable.prototype.end.apply(this, args);
  },
  /** @type {(this: any, writes: {chunk: Uint8Array}[], done: Done) => void} */
  _writev(writes, done) {
    const bytes = writes.length > 1 ? concat(writes.map(({ chunk }) => chunk)) : writes[0].chunk;
    const writeAll = () => {
      for (let offset = 0; offset < bytes.length;) {
        const count = write(this.fd, bytes, offset, bytes.length - offset, this.pos);
        offset += count;
        this.bytesWritten += count;
        if (this.pos !== undefined) this.pos += count;
      }
    };
    later(this, writeAll, done);
  },
});
