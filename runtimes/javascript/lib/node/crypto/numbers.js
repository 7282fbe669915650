// Modular arithmetic and primes. None of it runs in constant time.

import { refuseOptions, requireInteger } from '../../errors.js';
import { decode, encode } from '../encodings.js';
import { toBytes } from './common.js';
import { randomBytes } from './random.js';

const SIEVE_LIMIT = 8192;

/** @param {Uint8Array} bytes The most significant first. */
export const toInteger = (bytes) => BigInt(`0x0${decode(bytes, 'hex')}`);

/** @param {bigint} value */
export const bitLength = (value) => value.toString(2).length;

/** @type {(value: bigint, length?: number) => Uint8Array} */
export const fromInteger = (value, length = Math.ceil(bitLength(value) / 8)) =>
  encode(value.toString(16).padStart(2 * length, '0'), 'hex');

/** @type {(value: bigint, modulus: bigint) => bigint} */
export const mod = (value, modulus) => {
  const rest = value % modulus;
  return rest < 0n ? rest + modulus : rest;
};

/** @type {(base: bigint, exponent: bigint, modulus: bigint) => bigint} */
export const power = (base, exponent, modulus) => {
  const small = [1n];
  while (small.length < 16) small.push(mod(small[small.length - 1] * base, modulus));
  let result = 1n;
  for (const digit of exponent.toString(16)) {
    for (let i = 0; i < 4; i++) result = (result * result) % modulus;
    if (digit !== '0') result = (result * small[parseInt(digit, 16)]) % modulus;
  }
  return result;
};

/**
 * The greatest common divisor, and what `value` is multiplied by to give it.
 * @type {(value: bigint, modulus: bigint) => [bigint, bigint]}
 */
export const euclid = (value, modulus) => {
  let [a, b, x, y] = [mod(value, modulus), modulus, 1n, 0n];
  while (b) {
    const quotient = a / b;
    const [rest, factor] = [a - quotient * b, x - quotient * y];
    a = b;
    b = rest;
    x = y;
    y = factor;
  }
  return [a, mod(x, modulus)];
};

/** @type {(value: bigint, modulus: bigint) => bigint} */
export const inverse = (value, modulus) => euclid(value, modulus)[1];

/**
 * From 1 to `limit - 1`. The extra bytes make the bias negligible.
 * @param {bigint} limit
 */
export const randomBelow = (limit) =>
  (toInteger(randomBytes((bitLength(limit) >> 3) + 16)) % (limit - 1n)) + 1n;

/** @type {bigint[]} */
const smallPrimes = [];

/** @param {bigint} value */
function smallFactor(value) {
  if (smallPrimes.length === 0) {
    const isComposite = new Uint8Array(SIEVE_LIMIT);
    for (let n = 2; n < SIEVE_LIMIT; n++) {
      if (isComposite[n]) continue;
      smallPrimes.push(BigInt(n));
      for (let multiple = n * n; multiple < SIEVE_LIMIT; multiple += n) isComposite[multiple] = 1;
    }
  }
  return smallPrimes.find((prime) => value % prime === 0n);
}

/**
 * Miller and Rabin's test.
 * @type {(value: bigint, rounds: number) => boolean}
 */
const isPrime = (value, rounds) => {
  if (value < 2n) return false;
  const factor = smallFactor(value);
  if (factor) return factor === value;
  let [odd, twos] = [value - 1n, 0];
  for (; !(odd & 1n); twos++) odd >>= 1n;
  while (rounds-- > 0) {
    let x = power(randomBelow(value - 2n) + 1n, odd, value);
    if (x === 1n) continue;
    for (let i = 1; i < twos && x !== value - 1n; i++) x = (x * x) % value;
    if (x !== value - 1n) return false;
  }
  return true;
};

/**
 * Its top two bits are set, so that the product of two has all their bits.
 * @param {number} bits
 */
export function randomPrime(bits) {
  for (;;) {
    const drawn = BigInt.asUintN(bits, toInteger(randomBytes(Math.ceil(bits / 8))));
    const candidate = drawn | (3n << BigInt(bits - 2)) | 1n;
    // A large number that is drawn at random needs far fewer rounds than one that is chosen.
    if (isPrime(candidate, bits < 512 ? 40 : 7)) return candidate;
  }
}

/** @type {(bits: number, options?: {bigint?: boolean}) => bigint | ArrayBufferLike} */
export const generatePrimeSync = (bits, options) => {
  refuseOptions('crypto.generatePrime', options, ['add', 'rem', 'safe']);
  const prime = randomPrime(requireInteger(bits, 'size', 2, 2 ** 31 - 1));
  return options?.bigint ? prime : fromInteger(prime).slice().buffer;
};

/** @type {(candidate: unknown, options?: {checks?: number}) => boolean} */
export const checkPrimeSync = (candidate, options) =>
  isPrime(
    typeof candidate === 'bigint' ? candidate : toInteger(toBytes(candidate, 'candidate')),
    options?.checks || 64,
  );
