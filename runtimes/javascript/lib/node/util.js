// `util`.

import { codedError, requireType, withMissing } from '../errors.js';
import { format, formatWithOptions } from '../inspect/format.js';
import { inspect } from '../inspect/inspect.js';
import { stripColours } from '../inspect/width.js';
import { deferred, withLazy } from '../lazy.js';
import { Buffer } from './buffer.js';
import { isDeepEqual } from './deep-equal.js';
import { nextTick, process } from './process.js';
import { TextDecoder, TextEncoder } from './text-coding.js';
import { isError, types } from './types.js';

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
  /** @type {(this: unknown, ...args: any[]) => unknown} */
  const deprecated = function (...args) {
    if (!hasWarned) process.emitWarning(message, 'DeprecationWarning');
    hasWarned = true;
    return new.target ? Reflect.construct(original, args, new.target) : original.apply(this, args);
  };
  if (original.prototype) deprecated.prototype = original.prototype;
  return Object.setPrototypeOf(deprecated, original);
};

/** @type {(child: Function, parent: Function) => void} */
const inherits = (child, parent) => {
  requireType(parent, 'function', 'superCtor');
  Object.defineProperty(child, 'super_', { value: parent, writable: true, configurable: true });
  Object.setPrototypeOf(child.prototype, parent.prototype);
};

/** @type {(a: unknown, b: unknown) => boolean} */
const isDeepStrictEqual = (a, b) => isDeepEqual(a, b, true);

/** @type {Record<string, (value: unknown) => boolean>} */
const OLD_TESTS = {
  isArray: Array.isArray,
  isBoolean: (value) => typeof value === 'boolean',
  isBuffer: Buffer.isBuffer,
  isDate: types.isDate,
  isError,
  isFunction: (value) => typeof value === 'function',
  isNull: (value) => value === null,
  isNullOrUndefined: (value) => value === null || value === undefined,
  isNumber: (value) => typeof value === 'number',
  isObject: (value) => typeof value === 'object' && value !== null,
  isPrimitive: (value) => Object(value) !== value,
  isRegExp: types.isRegExp,
  isString: (value) => typeof value === 'string',
  isSymbol: (value) => typeof value === 'symbol',
  isUndefined: (value) => value === undefined,
};

export const util = withMissing(
  {
    ...deferred(
      'node/util/extras.js',
      'aborted debuglog getSystemErrorMap getSystemErrorName parseEnv styleText',
    ),
    ...deferred('node/util/parse-args.js', 'parseArgs'),
    ...OLD_TESTS,
    TextDecoder,
    TextEncoder,
    _extend: Object.assign,
    callbackify,
    deprecate,
    format,
    formatWithOptions,
    inherits,
    inspect,
    isDeepStrictEqual,
    promisify,
    stripVTControlCharacters: stripColours,
    toUSVString: (/** @type {unknown} */ value) => String(value).toWellFormed(),
    types,
  },
  'util',
  'log transferableAbortController transferableAbortSignal',
);
withLazy(util, 'node/util/mime.js', 'MIMEParams MIMEType');
