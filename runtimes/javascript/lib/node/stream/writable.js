// `Writable`.

import { codedError } from '../../errors.js';
import { deferred } from '../../lazy.js';
import { codecFor } from '../encodings.js';
import { adoptMethods, closingMembers, extend, Stream } from './base.js';
import { notImplemented } from './faults.js';
import { WriteSide } from './write-side.js';

/** @import { Options } from './base.js' */

/** @type {(stream: any, options: Options) => void} */
export const addWriteSide = (stream, options) => {
  stream._writableState = new WriteSide(stream, options, 'writable');
  stream._writableState.decodeStrings = options.decodeStrings !== false;
  adoptMethods(stream, options, ['write', 'writev', 'final']);
};

/** @type {any} */
export const Writable = /** @this {any} */ function Writable(/** @type {Options} */ options) {
  if (!(this instanceof Writable)) return Reflect.construct(Writable, [options]);
  const stream = /** @type {any} */ (this);
  addWriteSide(stream, options ?? {});
  stream._writableState.life.construct();
};

/** @type {Record<string, (this: any, ...args: any[]) => any>} */
const methods = {
  _write(chunk, encoding, done) {
    if (!this._writev) throw notImplemented('_write');
    this._writev([{ chunk, encoding }], done);
  },
  write(chunk, encoding, done) {
    if (typeof encoding === 'function') [encoding, done] = [undefined, encoding];
    return this._writableState.write(
      chunk,
      encoding,
      typeof done === 'function' ? done : undefined,
    );
  },
  end(...args) {
    const [chunk, encoding] = args.filter((argument) => typeof argument !== 'function');
    const done = args.find((argument) => typeof argument === 'function');
    if (chunk !== undefined && chunk !== null) this._writableState.write(chunk, encoding);
    this._writableState.end(done);
    return this;
  },
  cork() {
    this._writableState.corked++;
  },
  uncork() {
    if (this._writableState.corked > 0) this._writableState.corked--;
    this._writableState.proceed();
  },
  setDefaultEncoding(encoding) {
    codecFor(encoding);
    this._writableState.defaultEncoding = encoding.toLowerCase();
    return this;
  },
};

/**
 * A duplex stream has these too, though it inherits from `Readable`.
 * @type {Record<string, any> & ThisType<any>}
 */
export const writingMembers = {
  ...methods,
  get writable() {
    const side = this._writableState;
    return Boolean(side?.isEnabled) && !side.isBroken && !side.ended;
  },
  set writable(value) {
    if (this._writableState) this._writableState.isEnabled = Boolean(value);
  },
  get writableAborted() {
    const side = this._writableState;
    return side.isEnabled && side.isBroken && !side.finished;
  },
  get writableNeedDrain() {
    const side = this._writableState;
    return Boolean(side?.needDrain) && !side.destroyed && !side.ended;
  },
};
for (const [name, field] of Object.entries({
  writableCorked: 'corked',
  writableEnded: 'ended',
  writableFinished: 'finished',
  writableHighWaterMark: 'highWaterMark',
  writableLength: 'length',
  writableObjectMode: 'objectMode',
})) {
  Object.defineProperty(writingMembers, name, {
    get() {
      return this._writableState?.[field];
    },
    configurable: true,
  });
}

extend(Writable, Stream, closingMembers, writingMembers, {
  pipe() {
    const error = codedError(Error, 'ERR_STREAM_CANNOT_PIPE', 'Cannot pipe, not readable');
    this._writableState.life.fail(error);
  },
});
Object.defineProperty(Writable, Symbol.hasInstance, {
  value(/** @type {any} */ object) {
    if (Function.prototype[Symbol.hasInstance].call(this, object)) return true;
    return this === Writable && object?._writableState instanceof WriteSide;
  },
});
const { toNodeWritable, fromNodeWritable } = deferred(
  'node/web/streams/adapters.js',
  'toNodeWritable fromNodeWritable',
);
Object.assign(Writable, { fromWeb: toNodeWritable, toWeb: fromNodeWritable });
