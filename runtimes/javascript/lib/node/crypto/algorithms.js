// Hash functions and HMAC, over plain bytes.

import { codedError, requireType, unavailable } from '../../errors.js';
import { native } from '../../native.js';

/**
 * @typedef {object} Algorithm
 * @property {number} index The glue's.
 * @property {string} name
 * @property {number} size Of the digest, in bytes.
 * @property {number} blockSize
 * @property {string} oid
 */

const NIST = '2.16.840.1.101.3.4.2';

/** @type {[string, number, number, string?][]} */
const FACTS = [
  ['md5', 16, 64, '1.2.840.113549.2.5'],
  ['sha1', 20, 64, '1.3.14.3.2.26'],
  ['sha224', 28, 64, `${NIST}.4`],
  ['sha256', 32, 64, `${NIST}.1`],
  ['sha384', 48, 128, `${NIST}.2`],
  ['sha512', 64, 128, `${NIST}.3`],
  ['sha512-224', 28, 128, `${NIST}.5`],
  ['sha512-256', 32, 128, `${NIST}.6`],
  ['sha3-224', 28, 144, `${NIST}.7`],
  ['sha3-256', 32, 136, `${NIST}.8`],
  ['sha3-384', 48, 104, `${NIST}.9`],
  ['sha3-512', 64, 72, `${NIST}.10`],
  ['blake2b512', 64, 128],
  ['blake2s256', 32, 64],
  ['ripemd160', 20, 64, '1.3.36.3.2.1'],
  ['shake128', 16, 168],
  ['shake256', 32, 136],
];

/** @type {Map<string, Algorithm>} */
const algorithms = new Map(
  FACTS.map(([name, size, blockSize, oid = ''], index) => [
    name,
    { index, name, size, blockSize, oid },
  ]),
);

export const getHashes = () =>
  [...algorithms.values()]
    .flatMap(({ name, oid }) =>
      oid ? [name, `RSA-${name.toUpperCase().replace('512-', '512/')}`] : name,
    )
    .sort();

/**
 * Takes OpenSSL's many spellings.
 * @param {string} name
 */
export function findAlgorithm(name) {
  if (algorithms.has(name)) return algorithms.get(name);
  const plain = name
    .toLowerCase()
    .replace(/^(?:rsa|ssl3|ecdsa-with)-|withrsa(?:encryption)?$/, '')
    .replace(/^sha2?-/, 'sha')
    .replace(/^(blake2[bs]|shake)-/, '$1')
    .replace(/^(?:rmd160|ripemd(?:-160)?)$/, 'ripemd160')
    .replace('/', '-');
  if (plain === 'sm3' || plain === 'md5-sha1') throw unavailable(`The hash ${name}`);
  return algorithms.get(plain);
}

/** @type {(name: any, label?: string) => Algorithm} */
export const requireAlgorithm = (name, label = 'digest') => {
  requireType(name, 'string', label);
  const found = findAlgorithm(name);
  if (found && !found.name.startsWith('shake')) return found;
  throw codedError(TypeError, 'ERR_CRYPTO_INVALID_DIGEST', `Invalid digest: ${name}`);
};

/** @type {(state: Uint8Array, size: number, ...parts: Uint8Array[]) => Uint8Array} */
export const finish = (state, size, ...parts) => {
  for (const part of parts) native.updateHash(state, part);
  const result = new Uint8Array(size);
  native.finishHash(state, result);
  return result;
};

/** @type {(algorithm: Algorithm, ...parts: Uint8Array[]) => Uint8Array} */
export const digest = ({ index, size }, ...parts) =>
  finish(native.startHash(index), size, ...parts);

/**
 * HMAC's inner and outer hashes, each having taken in the key.
 * @type {(algorithm: Algorithm, key: Uint8Array) => Uint8Array[]}
 */
export const keyedStates = (algorithm, key) => {
  const short = key.length > algorithm.blockSize ? digest(algorithm, key) : key;
  return [0x36, 0x5c].map((mask) => {
    const block = new Uint8Array(algorithm.blockSize).fill(mask);
    for (let i = 0; i < short.length; i++) block[i] ^= short[i];
    const state = native.startHash(algorithm.index);
    native.updateHash(state, block);
    return state;
  });
};

/** @type {(algorithm: Algorithm, key: Uint8Array, ...parts: Uint8Array[]) => Uint8Array} */
export const hmac = (algorithm, key, ...parts) => {
  const [inner, outer] = keyedStates(algorithm, key);
  return finish(outer, algorithm.size, finish(inner, algorithm.size, ...parts));
};
