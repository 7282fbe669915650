// `zlib`: each format as a stream, a synchronous function and one with a callback.

import { codedError, invalidType, requireInteger, requireType } from '../../errors.js';
import { native } from '../../native.js';
import { defer } from '../../schedule.js';
import { Buffer, concat } from '../buffer.js';
import { bytesOf, encode } from '../encodings.js';
import { extend } from '../stream/base.js';
import { Transform } from '../stream/duplex.js';
import { finished } from '../stream/finished.js';
import { setImmediate } from '../timers.js';
import { Codec, FORMATS, numberOption } from './codec.js';
import { codes, constants } from './constants.js';
import { addInternals } from './internals.js';

const CODEC = Symbol('codec');
/** What goes on making output, once the reader has caught up. */
const RESUME = Symbol('resume');

/**
 * Empty chunks that stand for a flush, and so keep its place among the writes.
 * @type {WeakMap<Uint8Array, number>}
 */
const flushes = new WeakMap();

/** @type {(stream: any, input: Uint8Array, flush: number, done: Function) => void} */
const feed = (stream, input, flush, done) => {
  const pieces = stream[CODEC].run(input, flush);
  const proceed = () => {
    while (!stream.destroyed) {
      let next;
      try {
        next = pieces.next();
      } catch (error) {
        return done(error);
      }
      if (next.done) break;
      if (!stream.push(next.value)) return void (stream[RESUME] = proceed);
    }
    if (stream[CODEC].hasSurplus) stream.push(null);
    done();
  };
  setImmediate(proceed);
};

/** @type {any} */
const ZlibBase = function ZlibBase() {};
extend(ZlibBase, Transform, {
  get bytesWritten() {
    return this[CODEC].bytesTaken;
  },
  get bytesRead() {
    return this[CODEC].bytesTaken;
  },
  _transform(/** @type {Uint8Array} */ chunk, /** @type {string} */ _, /** @type {any} */ done) {
    const codec = this[CODEC];
    const isLast = this.writableEnded && this.writableLength === chunk.length && chunk.length > 0;
    feed(this, chunk, isLast ? codec.lastFlush : (flushes.get(chunk) ?? codec.usualFlush), done);
  },
  _flush(/** @type {Function} */ done) {
    feed(this, new Uint8Array(0), this[CODEC].lastFlush, done);
  },
  // As in Node, `finish` does not wait for the output to be read.
  _final(/** @type {Function} */ done) {
    done();
  },
  _read() {
    const resume = this[RESUME];
    this[RESUME] = null;
    if (resume) defer(resume);
    else Transform.prototype._read.call(this);
  },
  flush(/** @type {any} */ kind, /** @type {any} */ done) {
    if (typeof kind === 'function') [kind, done] = [undefined, kind];
    const usual = this[CODEC].isBrotli ? constants.BROTLI_OPERATION_FLUSH : constants.Z_FULL_FLUSH;
    if (this.writableFinished) return void (done && defer(done));
    if (this.writableEnded) return void (done && this.once('end', done));
    const marker = Buffer.alloc(0);
    flushes.set(marker, kind ?? usual);
    this.write(marker, done);
  },
  params(/** @type {number} */ level, /** @type {number} */ strategy, /** @type {any} */ done) {
    numberOption(level, 'level', -1, 9, -1);
    numberOption(strategy, 'strategy', 0, constants.Z_FIXED, 0);
    this.flush(constants.Z_SYNC_FLUSH, () => {
      native.tuneCodec(this[CODEC].handle, level, strategy);
      done?.();
    });
  },
  _processChunk(/** @type {Uint8Array} */ chunk, /** @type {number} */ flush) {
    return concat([...this[CODEC].run(chunk, flush)]);
  },
  reset() {
    this[CODEC].reset();
  },
  close(/** @type {Function | undefined} */ done) {
    if (done) finished(this, done);
    this.destroy();
  },
});

/** @param {string} name */
function streamClass(name) {
  /** @type {any} */
  const Kind = /** @this {any} */ function (/** @type {object | undefined} */ options) {
    if (!(this instanceof Kind)) return Reflect.construct(Kind, [options]);
    Object.defineProperties(this, {
      [CODEC]: { value: new Codec(name, options ?? {}) },
      [RESUME]: { value: null, writable: true },
    });
    addInternals(this, this[CODEC]);
    Transform.call(this, { ...options, encoding: null, objectMode: false, flush: undefined });
  };
  extend(Kind, ZlibBase);
  return Object.defineProperty(Kind, 'name', { value: name });
}

/** @type {(data: unknown, name: string) => Uint8Array} */
const inputBytes = (data, name) => {
  const bytes = typeof data === 'string' ? encode(data) : bytesOf(data);
  if (bytes) return bytes;
  const expected = 'of type string or an instance of Buffer, TypedArray, DataView, or ArrayBuffer';
  throw invalidType(name, expected, data);
};

/**
 * Checks the arguments, and returns what does the work.
 * @type {(name: string, data: unknown, options: any) => () => unknown}
 */
const prepare = (name, data, options) => {
  const input = inputBytes(data, 'buffer');
  const engine = options?.info && new zlib[name](options);
  const codec = engine ? engine[CODEC] : new Codec(name, options ?? {});
  const most = numberOption(
    options?.maxOutputLength,
    'options.maxOutputLength',
    1,
    2 ** 32,
    2 ** 32,
  );
  return () => {
    const pieces = [];
    let size = 0;
    for (const piece of codec.run(input, codec.lastFlush)) {
      if ((size += piece.length) > most) {
        const message = `Cannot create a Buffer larger than ${most} bytes`;
        throw codedError(RangeError, 'ERR_BUFFER_TOO_LARGE', message);
      }
      pieces.push(piece);
    }
    return engine ? { buffer: concat(pieces), engine } : concat(pieces);
  };
};

/** @type {Record<string, any>} */
export const zlib = {
  crc32: (/** @type {unknown} */ data, value = 0) =>
    native.crc32(inputBytes(data, 'data'), requireInteger(value, 'value', 0, 2 ** 32 - 1)),
  constants,
  codes,
};

for (const name of Object.keys(FORMATS)) {
  const verb = name[0].toLowerCase() + name.slice(1);
  const Kind = (zlib[name] = streamClass(name));
  zlib[`create${name}`] = (/** @type {unknown} */ options) => new Kind(options);
  /** @type {(data: unknown, options: unknown) => unknown} */
  zlib[`${verb}Sync`] = (data, options) => prepare(name, data, options)();
  /** @type {(data: unknown, options: any, done: any) => void} */
  zlib[verb] = (data, options, done) => {
    if (typeof options === 'function') [options, done] = [undefined, options];
    requireType(done, 'function', 'callback');
    const work = prepare(name, data, options);
    try {
      setImmediate(done, null, work());
    } catch (error) {
      setImmediate(done, error);
    }
  };
}

// Older code finds zlib's own constants on the module.
for (const [name, value] of Object.entries(constants)) {
  if (!name.startsWith('BROTLI')) Object.defineProperty(zlib, name, { value });
}
