// `Readable`.

import { invalidType } from '../../errors.js';
import { deferred } from '../../lazy.js';
import { defer } from '../../schedule.js';
import { Buffer } from '../buffer.js';
import { EventEmitter } from '../events.js';
import { adoptMethods, closingMembers, extend, Stream } from './base.js';
import { notImplemented, nullChunk } from './faults.js';
import { chunksOf } from './iterate.js';
import { operatorsFor } from './operators.js';
import { unpipe } from './pipe.js';
import { ReadSide } from './read-side.js';

/** @import { Options } from './base.js' */

const { on, removeListener } = EventEmitter.prototype;

/** @type {(stream: any, options: Options) => void} */
export const addReadSide = (stream, options) => {
  stream._readableState = new ReadSide(stream, options, 'readable');
  if (options.encoding) stream._readableState.setEncoding(options.encoding);
  adoptMethods(stream, options, ['read']);
};

/** @type {any} */
export const Readable = /** @this {any} */ function Readable(/** @type {Options} */ options) {
  if (!(this instanceof Readable)) return Reflect.construct(Readable, [options]);
  const stream = /** @type {any} */ (this);
  addReadSide(stream, options ?? {});
  stream._readableState.life.construct();
};

/** @param {ReadSide} side */
function startAnnouncing(side) {
  if (side.endEmitted) return;
  side.needReadable = true;
  side.flowing = false;
  if (side.length > 0) side.announce();
  else if (!side.reading) defer(() => side.stream.read(0));
}

/** @param {ReadSide} side */
function stopAnnouncing(side) {
  if (side.stream.listenerCount('readable') > 0 || side.flowing) return;
  if (side.stream.listenerCount('data') > 0) side.stream.resume();
  else side.flowing = null;
}

/** @type {Record<string | symbol, (this: any, ...args: any[]) => any>} */
const methods = {
  _read() {
    throw notImplemented('_read');
  },
  push(chunk, encoding) {
    return this._readableState.add(chunk, encoding, false);
  },
  unshift(chunk, encoding) {
    return this._readableState.add(chunk, encoding, true);
  },
  read(size) {
    const wanted = size === undefined ? NaN : parseInt(size, 10);
    return this._readableState.read(Number.isNaN(wanted) ? undefined : wanted);
  },
  setEncoding(encoding) {
    this._readableState.setEncoding(encoding);
    return this;
  },
  isPaused() {
    return this._readableState.flowing === false;
  },
  pause() {
    if (this.isPaused()) return this;
    this._readableState.flowing = false;
    this.emit('pause');
    return this;
  },
  resume() {
    this._readableState.resume();
    return this;
  },
  on(name, listener) {
    on.call(this, name, listener);
    if (name === 'data' && !this.isPaused()) this.resume();
    if (name === 'readable' && this.listenerCount(name) === 1) startAnnouncing(this._readableState);
    return this;
  },
  removeListener(name, listener) {
    removeListener.call(this, name, listener);
    const side = this._readableState;
    if (name === 'readable') defer(() => stopAnnouncing(side));
    return this;
  },
  unpipe,
  iterator(options) {
    return chunksOf(this, options?.destroyOnReturn !== false);
  },
  [Symbol.asyncIterator]() {
    return chunksOf(this, true);
  },
};

extend(Readable, Stream, closingMembers, methods, operatorsFor(from), {
  addListener: methods.on,
  off: methods.removeListener,
  get readable() {
    const side = this._readableState;
    return (
      Boolean(side?.isEnabled) && !side.destroyed && !side.life.errorEmitted && !side.endEmitted
    );
  },
  set readable(value) {
    if (this._readableState) this._readableState.isEnabled = Boolean(value);
  },
  get readableAborted() {
    const side = this._readableState;
    return side.isEnabled && side.isBroken && !side.endEmitted;
  },
  get readableBuffer() {
    return this._readableState.buffer.toArray();
  },
});
for (const [name, field] of Object.entries({
  readableDidRead: 'dataEmitted',
  readableEncoding: 'encoding',
  readableEnded: 'endEmitted',
  readableFlowing: 'flowing',
  readableHighWaterMark: 'highWaterMark',
  readableLength: 'length',
  readableObjectMode: 'objectMode',
})) {
  Object.defineProperty(Readable.prototype, name, {
    get() {
      return this._readableState?.[field];
    },
    configurable: true,
  });
}

/**
 * @param {any} source
 * @param {Options} [options]
 * @returns {any}
 */
function from(source, options) {
  const items = typeof source === 'string' || source instanceof Buffer ? [source] : source;
  const isAsync = Boolean(items?.[Symbol.asyncIterator]);
  const iterator = isAsync ? items[Symbol.asyncIterator]() : items?.[Symbol.iterator]?.();
  if (!iterator) throw invalidType('iterable', 'an instance of Iterable', source);
  const stream = new Readable({ objectMode: true, highWaterMark: 1, ...options });
  let isPulling = false;
  const pull = async () => {
    isPulling = true;
    while (isPulling) {
      const { done, value } = isAsync ? await iterator.next() : iterator.next();
      if (done) return void stream.push(null);
      const chunk = typeof value?.then === 'function' ? await value : value;
      if (chunk === null) throw nullChunk();
      isPulling = stream.push(chunk);
    }
  };
  /** @param {unknown} error */
  const release = async (error) => {
    if (error && iterator.throw && (await iterator.throw(error)).done) return;
    await iterator.return?.();
  };
  stream._read = () => {
    if (!isPulling) pull().catch((error) => stream.destroy(error));
  };
  stream._destroy = (/** @type {unknown} */ error, /** @type {Function} */ done) => {
    release(error).then(
      () => defer(() => done(error)),
      (thrown) => defer(() => done(thrown || error)),
    );
  };
  return stream;
}

Readable.from = from;
const { toNodeReadable, fromNodeReadable } = deferred(
  'node/web/streams/adapters.js',
  'toNodeReadable fromNodeReadable',
);
Object.assign(Readable, { fromWeb: toNodeReadable, toWeb: fromNodeReadable });
const { compose, wrap } = deferred('node/stream/compose.js', 'compose wrap');
extend(Readable, Stream, {
  compose(/** @type {unknown} */ next) {
    return compose(this, next);
  },
  wrap,
});
