// Arguments, results and errors, as all of `crypto` treats them.

import { codedError, invalidType, requireType } from '../../errors.js';
import { asBuffer } from '../buffer.js';
import { bytesOf, decode, encode } from '../encodings.js';
import { extend } from '../stream/base.js';
import { setImmediate } from '../timers.js';

/** @type {(value: unknown, name: string, encoding?: string) => Uint8Array} */
export const toBytes = (value, name, encoding) => {
  const bytes =
    typeof value === 'string'
      ? encode(value, encoding === 'buffer' ? null : encoding)
      : bytesOf(value);
  if (bytes) return bytes;
  const buffers = name === 'data' ? 'Buffer' : 'ArrayBuffer, Buffer';
  const expected = `of type string or an instance of ${buffers}, TypedArray, or DataView`;
  throw invalidType(name, expected, value);
};

/** @type {(bytes: Uint8Array, encoding?: string) => any} */
export const encoded = (bytes, encoding) =>
  encoding && encoding !== 'buffer' ? decode(bytes, encoding) : asBuffer(bytes);

/** @param {ArrayLike<number>[]} parts */
export function joinBytes(...parts) {
  const joined = new Uint8Array(parts.reduce((sum, part) => sum + part.length, 0));
  let used = 0;
  for (const part of parts) {
    joined.set(part, used);
    used += part.length;
  }
  return joined;
}

/** @type {(a: Uint8Array, b: Uint8Array) => boolean} */
export const isSameBytes = (a, b) =>
  a.length === b.length && a.reduce((sum, byte, i) => sum | (byte ^ b[i]), 0) === 0;

/** @param {number} count */
export const counterBytes = (count) => Uint8Array.of(count >> 24, count >> 16, count >> 8, count);

/** @type {(number: string, library: string, reason: string) => Error} */
export const opensslError = (number, library, reason) => {
  const words = reason.toUpperCase().replaceAll(' ', '_');
  const code = `ERR_OSSL_${library === 'rsa' ? 'RSA_' : ''}${words}`;
  library += ' routines';
  return Object.assign(new Error(`error:${number}:${library}::${reason}`), {
    library,
    reason,
    code,
  });
};

/** @param {string} [message] */
export const invalidState = (message = 'Invalid state') =>
  codedError(Error, 'ERR_CRYPTO_INVALID_STATE', message);

/**
 * The form that takes a callback last. Bad arguments are still thrown.
 * @type {(operation: Function, spread?: (result: any) => unknown[]) => (...args: any[]) => void}
 */
export const withCallback =
  (operation, spread = (result) => [result]) =>
  (...args) => {
    const done = args.pop();
    requireType(done, 'function', 'callback');
    try {
      setImmediate(done, null, ...spread(operation(...args)));
    } catch (error) {
      if (error instanceof TypeError || error instanceof RangeError) throw error;
      setImmediate(done, error);
    }
  };

/**
 * A base class whose instances become streams only when they are used as streams, which few are.
 * @param {any} Parent
 * @returns {any}
 */
export function lazyStream(Parent) {
  function LazyStream() {}
  extend(LazyStream, Parent);
  const states = ['_readableState', '_writableState'];
  for (const name of states) {
    Object.defineProperty(LazyStream.prototype, name, {
      get() {
        for (const each of states) Object.defineProperty(this, each, { writable: true });
        Parent.call(this, { decodeStrings: false });
        return this[name];
      },
    });
  }
  return LazyStream;
}
