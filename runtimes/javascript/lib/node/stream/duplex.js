// `Duplex`, `Transform` and `PassThrough`.

import { deferred } from '../../lazy.js';
import { defer } from '../../schedule.js';
import { adoptMethods, extend } from './base.js';
import { notImplemented } from './faults.js';
import { addReadSide, Readable } from './readable.js';
import { addWriteSide, writingMembers } from './writable.js';

/** @import { Options } from './base.js' */

/** The callback of the write that waits for its output to be read. */
const STALLED = Symbol('stalled');

/** @type {(stream: any, options: Options) => void} */
const addBothSides = (stream, options) => {
  addReadSide(stream, options);
  addWriteSide(stream, options);
  stream.allowHalfOpen = options.allowHalfOpen !== false;
  if (options.readable === false) {
    Object.assign(stream._readableState, { isEnabled: false, ended: true, endEmitted: true });
  }
  if (options.writable === false) {
    Object.assign(stream._writableState, { isEnabled: false, ended: true, finished: true });
  }
  stream._readableState.life.construct();
};

/** @type {any} */
export const Duplex = /** @this {any} */ function Duplex(/** @type {Options} */ options) {
  if (!(this instanceof Duplex)) return Reflect.construct(Duplex, [options]);
  addBothSides(this, options ?? {});
};
extend(Duplex, Readable, writingMembers);
const { toNodeDuplex, fromNodeDuplex } = deferred(
  'node/web/streams/adapters.js',
  'toNodeDuplex fromNodeDuplex',
);
Object.assign(Duplex, { fromWeb: toNodeDuplex, toWeb: fromNodeDuplex });
Duplex.from = deferred('node/stream/compose.js', 'duplexFrom').duplexFrom;

/** @type {(stream: any, done?: Function) => void} */
const flushAndEnd = (stream, done) => {
  /** @type {(error?: unknown, rest?: unknown) => void} */
  const end = (error, rest) => {
    if (error) return done ? done(error) : stream.destroy(error);
    if (rest !== undefined && rest !== null) stream.push(rest);
    stream.push(null);
    done?.();
  };
  if (typeof stream._flush === 'function' && !stream.destroyed) stream._flush(end);
  else end();
};

/** @type {(stream: any, options: Options) => void} */
const setUpTransform = (stream, options) => {
  addBothSides(stream, options);
  adoptMethods(stream, options, ['transform', 'flush']);
  stream._readableState.sync = false;
  Object.defineProperty(stream, STALLED, { value: null, writable: true });
  stream.on('prefinish', () => {
    if (stream._final !== transformMethods._final) flushAndEnd(stream);
  });
};

/** @type {Record<string, (this: any, ...args: any[]) => void>} */
const transformMethods = {
  _transform() {
    throw notImplemented('_transform');
  },
  _write(chunk, encoding, done) {
    const output = this._readableState;
    const before = output.length;
    this._transform(
      chunk,
      encoding,
      (/** @type {unknown} */ error, /** @type {unknown} */ result) => {
        if (error) return done(error);
        if (result !== undefined && result !== null) this.push(result);
        const hasRoom = output.length === before || output.length < output.highWaterMark;
        if (output.ended) defer(done);
        else if (hasRoom || this._writableState.ended) done();
        else this[STALLED] = done;
      },
    );
  },
  _read() {
    const done = this[STALLED];
    this[STALLED] = null;
    done?.();
  },
  _final(done) {
    flushAndEnd(this, done);
  },
};

/** @type {any} */
export const Transform = /** @this {any} */ function Transform(/** @type {Options} */ options) {
  if (!(this instanceof Transform)) return Reflect.construct(Transform, [options]);
  setUpTransform(this, options ?? {});
};
extend(Transform, Duplex, transformMethods);

/** @type {any} */
export const PassThrough = /** @this {any} */ function PassThrough(/** @type {Options} */ options) {
  if (!(this instanceof PassThrough)) return Reflect.construct(PassThrough, [options]);
  setUpTransform(this, options ?? {});
};
extend(PassThrough, Transform, {
  /** @type {(chunk: unknown, encoding: string, done: Function) => void} */
  _transform(chunk, _encoding, done) {
    done(null, chunk);
  },
});
