// `Stream`, and the parts from which its kinds are put together.
// The constructors are functions and not classes, so that older code can write `Readable.call(this)`.

import { invalidValue, requireInteger } from '../../errors.js';
import { defer } from '../../schedule.js';
import { checkSignal, onAbort } from '../aborting.js';
import { EventEmitter } from '../events.js';
import { Lifecycle } from './lifecycle.js';
import { pipe } from './pipe.js';

/** @typedef {Record<string, any>} Options */

const LIFECYCLE = Symbol('lifecycle');
const defaultMarks = { bytes: 16 * 1024, objects: 16 };

/** @param {boolean} objectMode */
export const getDefaultHighWaterMark = (objectMode) =>
  defaultMarks[objectMode ? 'objects' : 'bytes'];

/** @type {(objectMode: boolean, value: number) => void} */
export const setDefaultHighWaterMark = (objectMode, value) => {
  defaultMarks[objectMode ? 'objects' : 'bytes'] = requireInteger(value, 'value');
};

/** @type {(stream: any) => Lifecycle | undefined} */
export const lifecycleOf = (stream) => stream[LIFECYCLE];

/** @type {(child: any, parent: any, ...members: (object & ThisType<any>)[]) => void} */
export const extend = (child, parent, ...members) => {
  Object.setPrototypeOf(child, parent);
  Object.setPrototypeOf(child.prototype, parent.prototype);
  for (const each of members) {
    Object.defineProperties(child.prototype, Object.getOwnPropertyDescriptors(each));
  }
};

/**
 * Options such as `read` stand for methods such as `_read`.
 * @type {(stream: any, options: Options, names: string[]) => void}
 */
export const adoptMethods = (stream, options, names) => {
  for (const name of names) {
    if (typeof options[name] === 'function') stream[`_${name}`] = options[name];
  }
};

/** @type {(signal: any, stream: any) => unknown} */
export const addAbortSignal = (signal, stream) => {
  checkSignal(signal);
  const listen = () =>
    stream.once(
      'close',
      onAbort(signal, (error) => stream.destroy(error)),
    );
  // The stream may not be whole yet.
  if (signal.aborted) defer(listen);
  else listen();
  return stream;
};

/** The state of one direction. Packages look at its fields, so they have Node's names. */
export class Side {
  length = 0;
  isEnabled = true;

  /**
   * @param {any} stream
   * @param {Options} options
   * @param {'readable' | 'writable'} direction
   */
  constructor(stream, options, direction) {
    adoptMethods(stream, options, ['construct', 'destroy']);
    if (!Object.hasOwn(stream, LIFECYCLE)) {
      Object.defineProperty(stream, LIFECYCLE, { value: null, writable: true });
    }
    this.stream = stream;
    if (options.signal && !stream[LIFECYCLE]) addAbortSignal(options.signal, stream);
    /** @type {Lifecycle} */
    this.life = stream[LIFECYCLE] ??= new Lifecycle(stream, options);
    this.objectMode = Boolean(options.objectMode || options[`${direction}ObjectMode`]);
    this.defaultEncoding = options.defaultEncoding ?? 'utf8';
    const mark = options.highWaterMark ?? options[`${direction}HighWaterMark`];
    if (!(Number.isInteger(mark ?? 0) && (mark ?? 0) >= 0)) {
      throw invalidValue('options.highWaterMark', mark);
    }
    /** @type {number} */
    this.highWaterMark = mark ?? getDefaultHighWaterMark(this.objectMode);
  }

  get destroyed() {
    return this.life.destroyed;
  }

  get errored() {
    return this.life.errored;
  }

  get closed() {
    return this.life.closed;
  }

  get isBroken() {
    return this.life.destroyed || this.life.errored !== null;
  }

  /** @param {any} chunk */
  sizeOf(chunk) {
    return this.objectMode ? 1 : chunk.length;
  }
}

/**
 * Lets a stream be set up again as if it were new.
 * @param {any} stream
 */
export function forgetLifecycle(stream) {
  stream[LIFECYCLE] = null;
}

/** @type {Record<string, any> & ThisType<any>} */
export const closingMembers = {
  get destroyed() {
    return this[LIFECYCLE]?.destroyed ?? false;
  },
  set destroyed(value) {
    if (this[LIFECYCLE]) this[LIFECYCLE].destroyed = value;
  },
  get closed() {
    return this[LIFECYCLE]?.closed ?? false;
  },
  get errored() {
    return this[LIFECYCLE]?.errored ?? null;
  },
  destroy(/** @type {unknown} */ error, /** @type {unknown} */ done) {
    this[LIFECYCLE].destroy(error, typeof done === 'function' ? done : undefined);
    return this;
  },
  async [Symbol.asyncDispose]() {
    if (!this.closed) await new Promise((resolve) => this.destroy().once('close', resolve));
  },
  _destroy(/** @type {unknown} */ error, /** @type {Function} */ done) {
    done(error);
  },
};

/** @type {any} */
export const Stream = function Stream() {};
extend(Stream, EventEmitter, { pipe });
