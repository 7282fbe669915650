// Keys from passwords and other keys: PBKDF2, scrypt and HKDF.

import { codedError, requireInteger } from '../../errors.js';
import { native } from '../../native.js';
import { asBuffer } from '../buffer.js';
import { finish, hmac, keyedStates, requireAlgorithm } from './algorithms.js';
import { counterBytes, toBytes } from './common.js';
import { secretBytes } from './key-object.js';

const MAX_INT = 2 ** 31 - 1;

/**
 * Joins blocks, numbered from 1, until there are `length` bytes.
 * @type {(length: number, size: number, block: (number: number) => Uint8Array) => Uint8Array}
 */
export const expand = (length, size, block) => {
  const result = new Uint8Array(length);
  for (let at = 0; at < length; at += size) {
    result.set(block(at / size + 1).subarray(0, length - at), at);
  }
  return result;
};

/** @type {(password: unknown, salt: unknown, iterations: number, length: number, digest: string) => Uint8Array} */
export const pbkdf2Sync = (password, salt, iterations, length, digest) => {
  const algorithm = requireAlgorithm(digest);
  const [inner, outer] = keyedStates(algorithm, toBytes(password, 'password'));
  const saltBytes = toBytes(salt, 'salt');
  requireInteger(iterations, 'iterations', 1, MAX_INT);
  const { size } = algorithm;
  const key = expand(requireInteger(length, 'keylen', 0, MAX_INT), size, (number) => {
    const sum = finish(
      outer.slice(),
      size,
      finish(inner.slice(), size, saltBytes, counterBytes(number)),
    );
    native.stretch(inner, outer, sum, iterations);
    return sum;
  });
  return asBuffer(key);
};

/** @type {(password: unknown, salt: unknown, length: number, options?: Record<string, number>) => Uint8Array} */
export const scryptSync = (password, salt, length, options) => {
  requireInteger(length, 'keylen', 0, MAX_INT);
  const cost = requireInteger(options?.N || options?.cost || 16384, 'N');
  const r = requireInteger(options?.r || options?.blockSize || 8, 'r');
  const lanes = requireInteger(options?.p || options?.parallelization || 1, 'p');
  const size = 128 * r;
  const isValid = cost > 1 && Number.isInteger(Math.log2(cost)) && Math.log2(cost) < 16 * r;
  if (!isValid || size * (cost + 2 + lanes) > (options?.maxmem || 32 << 20)) {
    const reason = isValid
      ? ': error:030000AC:digital envelope routines::memory limit exceeded'
      : '';
    const message = `Invalid scrypt params${reason}`;
    throw codedError(RangeError, 'ERR_CRYPTO_INVALID_SCRYPT_PARAMS', message);
  }
  const blocks = pbkdf2Sync(password, salt, 1, size * lanes, 'sha256');
  const table = new Uint8Array(size * (cost + 1));
  for (let at = 0; at < blocks.length; at += size) {
    native.scryptMix(blocks.subarray(at, at + size), table);
  }
  return pbkdf2Sync(password, blocks, 1, length, 'sha256');
};

/** @type {(digest: string, key: unknown, salt: unknown, info: unknown, length: number) => ArrayBufferLike} */
export const hkdfSync = (digest, key, salt, info, length) => {
  const algorithm = requireAlgorithm(digest);
  const secret = hmac(algorithm, toBytes(salt, 'salt'), secretBytes(key, 'ikm'));
  const context = toBytes(info, 'info');
  if (requireInteger(length, 'length') > 255 * algorithm.size) {
    throw codedError(RangeError, 'ERR_CRYPTO_INVALID_KEYLEN', 'Invalid key length');
  }
  /** @type {Uint8Array} */
  let last = new Uint8Array(0);
  /** @param {number} number */
  const next = (number) => (last = hmac(algorithm, secret, last, context, Uint8Array.of(number)));
  return expand(length, algorithm.size, next).buffer;
};
