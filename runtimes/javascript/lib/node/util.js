// `util`.

import { codedError, requireType, withMissing } from '../errors.js';
import { format, formatWithOptions } from '../inspect/format.js';
import { inspect } from '../inspect/inspect.js';
import { stripColours } from '../inspect/width.js';
import { isDeepEqual } from './deep-equal.js';
import { nextTick, process } from './process.js';
import { TextDecoder, TextEncoder } from './text-coding.js';
import { types } from './types.js';

const custom = Symbol.for('nodejs.util.promisify.custom');

/** @param {any} original */
function promisify(original) {
  requireType(original, 'function', 'original');
  if (original[custom]) return original[custom];
  /** @type {(this: unknown, ...args: unknown[]) => Promise<unknown>} */
  const promisified = function (...args) {
    return new Promise((resolve, reject) => {
      /** @type {(error: unknown, value: unknown) => void} */
      const done = (error, value) => (error ? reject(error) : resolve(value));
      original.call(this, ...args, done);
    });
  };
  return Object.defineProperties(promisified, {
    name: { value: original.name },
    [custom]: { value: promisified },
  });
}
promisify.custom = custom;

/** @type {(original: Function) => (this: unknown, ...args: any[]) => void} */
const callbackify = (original) => {
  requireType(original, 'function', 'original');
  return function (...args) {
    const done = args.pop();
    requireType(done, 'function', 'last');
    /** @param {unknown} reason */
    const wrapFalsy = (reason) => {
      const message = 'Promise was rejected with falsy value';
      return Object.assign(codedError(Error, 'ERR_FALSY_VALUE_REJECTION', message), { reason });
    };
    original.apply(this, args).then(
      (/** @type {unknown} */ value) => nextTick(done.bind(this), null, value),
      (/** @type {unknown} */ reason) => nextTick(done.bind(this), reason || wrapFalsy(reason)),
    );
  };
};

/** @type {(original: Function, message: string) => (this: unknown, ...args: any[]) => unknown} */
const deprecate = (original, message) => {
  let hasWarned = false;
  return function (...args) {
    if (!hasWarned) process.emitWarning(message, 'DeprecationWarning');
    hasWarned = true;
    return new.target ? Reflect.construct(original, args) : original.apply(this, args);
  };
};

/** @type {(child: Function, parent: Function) => void} */
const inherits = (child, parent) => {
  Object.defineProperty(child, 'super_', { value: parent, writable: true, configurable: true });
  Object.setPrototypeOf(child.prototype, parent.prototype);
};

/** @type {(a: unknown, b: unknown) => boolean} */
const isDeepStrictEqual = (a, b) => isDeepEqual(a, b, true);

export const util = withMissing(
  {
    TextDecoder,
    TextEncoder,
    callbackify,
    deprecate,
    format,
    formatWithOptions,
    inherits,
    inspect,
    isArray: Array.isArray,
    isDeepStrictEqual,
    promisify,
    stripVTControlCharacters: stripColours,
    toUSVString: (/** @type {unknown} */ value) => String(value).toWellFormed(),
    types,
  },
  'util',
  'MIMEType debuglog getSystemErrorMap getSystemErrorName parseArgs parseEnv styleText',
);
