// RSA, with the paddings of RFC 8017.

import { unavailable } from '../../errors.js';
import { digest } from './algorithms.js';
import { counterBytes, isSameBytes, joinBytes, opensslError } from './common.js';
import { element, oid, sequence, Tag } from './der.js';
import { expand } from './derive.js';
import {
  bitLength,
  euclid,
  fromInteger,
  inverse,
  mod,
  power,
  randomPrime,
  toInteger,
} from './numbers.js';
import { randomBytes, randomInt } from './random.js';

/** @import { Algorithm } from './algorithms.js' */
/** @import { Material } from './key-object.js' */

export const Padding = { pkcs1: 1, none: 3, oaep: 4, pss: 6 };
export const SALT_AS_DIGEST = -1;
const PSS_TRAILER = 0xbc;

const tooLarge = () => opensslError('0200006E', 'rsa', 'data too large for key size');

/** @type {(bits: number, e: bigint) => Material} */
export const generate = (bits, e) => {
  if (bits < 512) throw opensslError('1C8000AB', 'Provider', 'key size too small');
  if (e < 3n || !(e & 1n)) throw opensslError('020000B2', 'rsa', 'pub exponent out of range');
  const [p, q] = [bits - (bits >> 1), bits >> 1].map((size) => {
    for (;;) {
      const prime = randomPrime(size);
      if (euclid(e, prime - 1n)[0] === 1n) return prime;
    }
  });
  const d = inverse(e, ((p - 1n) * (q - 1n)) / euclid(p - 1n, q - 1n)[0]);
  return {
    kind: 'rsa',
    n: p * q,
    e,
    d,
    p,
    q,
    dp: d % (p - 1n),
    dq: d % (q - 1n),
    qi: inverse(q, p),
  };
};

/** @param {Material} key */
const sizeOf = (key) => Math.ceil(bitLength(key.n) / 8);

/** @type {(key: Material, bytes: Uint8Array, isPrivate: boolean) => Uint8Array} */
const transform = (key, bytes, isPrivate) => {
  const value = toInteger(bytes);
  if (value >= key.n) throw opensslError('02000084', 'rsa', 'data too large for modulus');
  if (!isPrivate) return fromInteger(power(value, key.e, key.n), sizeOf(key));
  const { p, q, dp, dq, qi } = /** @type {Record<string, bigint>} */ (key);
  const [byP, byQ] = [power(value % p, dp, p), power(value % q, dq, q)];
  return fromInteger(byQ + q * mod(qi * (byP - byQ), p), sizeOf(key));
};

/** @type {(hash: Algorithm, seed: Uint8Array, bytes: Uint8Array) => Uint8Array} */
const masked = (hash, seed, bytes) =>
  expand(bytes.length, hash.size, (number) => digest(hash, seed, counterBytes(number - 1))).map(
    (byte, i) => byte ^ bytes[i],
  );

/** @type {(size: number, data: Uint8Array, isSignature: boolean) => Uint8Array} */
const padPkcs1 = (size, data, isSignature) => {
  if (data.length > size - 11) throw tooLarge();
  const filler = new Uint8Array(size - data.length - 3).fill(0xff);
  return isSignature
    ? joinBytes([0, 1], filler, [0], data)
    : joinBytes(
        [0, 2],
        filler.map(() => randomInt(1, 256)),
        [0],
        data,
      );
};

/** @type {(hash: Algorithm, hashed: Uint8Array) => Uint8Array} */
const digestInfo = (hash, hashed) => {
  if (!hash.oid) throw opensslError('1C8000AE', 'Provider', 'digest not allowed');
  return sequence(sequence(oid(hash.oid), element(Tag.null)), element(Tag.octets, hashed));
};

/**
 * The length of a PSS message, and the bits of its first byte that are in use.
 * @param {Material} key
 */
const pssShape = (key) => {
  const bits = bitLength(key.n) - 1;
  return [Math.ceil(bits / 8), 0xff >> (-bits & 7)];
};

/** @typedef {{padding?: number, saltLength?: number}} SignOptions */

/** @type {(key: Material, hash: Algorithm, hashed: Uint8Array, options: SignOptions) => Uint8Array} */
export const sign = (key, hash, hashed, { padding, saltLength = -2 }) => {
  if (padding !== Padding.pss) {
    return transform(key, padPkcs1(sizeOf(key), digestInfo(hash, hashed), true), true);
  }
  const [size, firstBits] = pssShape(key);
  const room = size - hash.size - 2;
  const saltSize = saltLength === SALT_AS_DIGEST ? hash.size : saltLength < 0 ? room : saltLength;
  if (room < 0 || saltSize > room) throw tooLarge();
  const salt = randomBytes(saltSize);
  const seed = digest(hash, new Uint8Array(8), hashed, salt);
  const block = masked(hash, seed, joinBytes(new Uint8Array(room - saltSize), [1], salt));
  block[0] &= firstBits;
  return transform(key, joinBytes(block, seed, [PSS_TRAILER]), true);
};

/** @type {(key: Material, hash: Algorithm, hashed: Uint8Array, signature: Uint8Array, options: SignOptions) => boolean} */
export const verify = (key, hash, hashed, signature, { padding, saltLength = -2 }) => {
  if (signature.length !== sizeOf(key) || toInteger(signature) >= key.n) return false;
  const opened = transform(key, signature, false);
  if (padding !== Padding.pss) {
    return isSameBytes(opened, padPkcs1(opened.length, digestInfo(hash, hashed), true));
  }
  const [size, firstBits] = pssShape(key);
  if (bitLength(toInteger(opened)) >= bitLength(key.n) || opened.at(-1) !== PSS_TRAILER)
    return false;
  const seed = opened.subarray(-hash.size - 1, -1);
  const block = masked(hash, seed, opened.subarray(-size, -hash.size - 1));
  block[0] &= firstBits;
  const start = block.findIndex(Boolean);
  const salt = block.subarray(start + 1);
  const wanted = saltLength === SALT_AS_DIGEST ? hash.size : saltLength;
  if (block[start] !== 1 || (wanted >= 0 && salt.length !== wanted)) return false;
  return isSameBytes(seed, digest(hash, new Uint8Array(8), hashed, salt));
};

/** @typedef {{padding: number, hash: Algorithm, label: Uint8Array, isPrivate: boolean}} Scheme */

/** @type {(key: Material, data: Uint8Array, scheme: Scheme) => Uint8Array} */
export const encrypt = (key, data, { padding, hash, label, isPrivate }) => {
  const size = sizeOf(key);
  if (padding === Padding.pkcs1) return transform(key, padPkcs1(size, data, isPrivate), isPrivate);
  if (padding === Padding.none) {
    if (data.length < size) throw opensslError('0200007A', 'rsa', 'data too small for key size');
    return transform(key, data, isPrivate);
  }
  if (padding !== Padding.oaep) throw unavailable(`RSA padding ${padding}`);
  const spare = size - 2 * hash.size - 2 - data.length;
  if (spare < 0) throw tooLarge();
  const seed = randomBytes(hash.size);
  const block = masked(
    hash,
    seed,
    joinBytes(digest(hash, label), new Uint8Array(spare), [1], data),
  );
  return transform(key, joinBytes([0], masked(hash, block, seed), block), isPrivate);
};

/** @type {(key: Material, data: Uint8Array, scheme: Scheme) => Uint8Array} */
export const decrypt = (key, data, { padding, hash, label, isPrivate }) => {
  const opened = transform(key, data, isPrivate);
  if (padding === Padding.none) return opened;
  if (padding === Padding.pkcs1) {
    const text = opened.subarray(opened.indexOf(0, 2) + 1);
    const fits = text.length <= opened.length - 11;
    if (fits && isSameBytes(opened, padPkcs1(opened.length, text, true))) return text;
    throw opensslError('0200008A', 'rsa', 'invalid padding');
  }
  if (padding !== Padding.oaep) throw unavailable(`RSA padding ${padding}`);
  const hidden = opened.subarray(1 + hash.size);
  const block = masked(hash, masked(hash, hidden, opened.subarray(1, 1 + hash.size)), hidden);
  const start = block.findIndex((byte, i) => i >= hash.size && byte !== 0);
  const hasLabel = isSameBytes(block.subarray(0, hash.size), digest(hash, label));
  if (opened[0] === 0 && hasLabel && block[start] === 1) return block.subarray(start + 1);
  throw opensslError('02000079', 'rsa', 'oaep decoding error');
};
