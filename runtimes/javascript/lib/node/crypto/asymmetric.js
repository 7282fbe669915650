// Signing, RSA encryption and key agreement, with Node's options.

import { codedError } from '../../errors.js';
import { asBuffer } from '../buffer.js';
import { Writable } from '../stream/writable.js';
import { digest, requireAlgorithm } from './algorithms.js';
import { encoded, isSameBytes, joinBytes, lazyStream, opensslError, toBytes } from './common.js';
import * as curve25519 from './curve25519.js';
import * as curves from './curves.js';
import { integer, readInteger, readSequence, sequence } from './der.js';
import { Hash } from './hash.js';
import { readKey } from './keys.js';
import { fromInteger, toInteger } from './numbers.js';
import * as rsa from './rsa.js';

/** @import { Algorithm } from './algorithms.js' */
/** @import { Material } from './key-object.js' */

export { createPrivateKey, createPublicKey, generateKeyPairSync } from './keys.js';
export { checkPrimeSync, generatePrimeSync } from './numbers.js';

const unsupported = () =>
  codedError(Error, 'ERR_CRYPTO_UNSUPPORTED_OPERATION', 'Unsupported crypto operation');

/** @type {(key: Material, hash: Algorithm, hashed: Uint8Array, options: any) => Uint8Array} */
const signDigest = (key, hash, hashed, options) => {
  if (key.kind === 'rsa') return rsa.sign(key, hash, hashed, options);
  if (key.kind !== 'ec') throw unsupported();
  const pair = curves.sign(key, hashed);
  return options.dsaEncoding === 'ieee-p1363'
    ? joinBytes(...pair.map((half) => fromInteger(half, key.curve.size)))
    : sequence(...pair.map(integer));
};

/**
 * Gives no numbers for a malformed signature.
 * @type {(signature: Uint8Array, size: number, encoding: unknown) => bigint[]}
 */
const readPair = (signature, size, encoding) => {
  if (encoding === 'ieee-p1363') {
    const halves = [signature.subarray(0, size), signature.subarray(size)];
    return signature.length === 2 * size ? halves.map(toInteger) : [];
  }
  try {
    const pair = readSequence(signature).slice(0, 2).map(readInteger);
    return isSameBytes(sequence(...pair.map(integer)), signature) ? pair : [];
  } catch {
    return [];
  }
};

/** @type {(key: Material, hash: Algorithm, hashed: Uint8Array, signature: Uint8Array, options: any) => boolean} */
const verifyDigest = (key, hash, hashed, signature, options) => {
  if (key.kind === 'rsa') return rsa.verify(key, hash, hashed, signature, options);
  if (key.kind !== 'ec') throw unsupported();
  return curves.verify(key, hashed, readPair(signature, key.curve.size, options.dsaEncoding));
};

/** @type {(name: unknown, key: Material) => Algorithm} */
const hashFor = (name, key) => {
  if (name && key.kind === 'ed25519') throw opensslError('1C80007A', 'Provider', 'invalid digest');
  return requireAlgorithm(name ?? 'sha256', 'algorithm');
};

/** @type {(name: unknown, data: unknown, input: unknown) => Uint8Array} */
export const sign = (name, data, input) => {
  const [key, message] = [readKey(input, true), toBytes(data, 'data')];
  const hash = hashFor(name, key);
  if (key.kind === 'ed25519') return asBuffer(curve25519.sign(key, message));
  return asBuffer(signDigest(key, hash, digest(hash, message), input));
};

/** @type {(name: unknown, data: unknown, input: unknown, signature: unknown) => boolean} */
export const verify = (name, data, input, signature) => {
  const [key, message] = [readKey(input, false), toBytes(data, 'data')];
  const [hash, bytes] = [hashFor(name, key), toBytes(signature, 'signature')];
  if (key.kind === 'ed25519') return curve25519.verify(key, message, bytes);
  return verifyDigest(key, hash, digest(hash, message), bytes, input);
};

class SignatureStream extends lazyStream(Writable) {
  /** @param {string} name */
  constructor(name) {
    super();
    Object.defineProperties(this, {
      algorithm: { value: requireAlgorithm(name, 'algorithm') },
      hash: { value: new Hash(name) },
    });
  }

  /** @type {(data: unknown, encoding?: string) => this} */
  update(data, encoding) {
    this.hash.update(data, encoding);
    return this;
  }

  /** @type {(chunk: unknown, encoding: string, done: Function) => void} */
  _write(chunk, encoding, done) {
    this.update(chunk, encoding);
    done();
  }
}

export class Sign extends SignatureStream {
  /** @type {(input: unknown, encoding?: string) => unknown} */
  sign(input, encoding) {
    const key = readKey(input, true);
    return encoded(signDigest(key, this.algorithm, this.hash.digest(), input), encoding);
  }
}

export class Verify extends SignatureStream {
  /** @type {(input: unknown, signature: unknown, encoding?: string) => boolean} */
  verify(input, signature, encoding) {
    const [key, bytes] = [readKey(input, false), toBytes(signature, 'signature', encoding)];
    return verifyDigest(key, this.algorithm, this.hash.digest(), bytes, input);
  }
}

/** @type {(operation: typeof rsa.encrypt, isPrivate: boolean, usual: number) => (input: any, data: unknown) => Uint8Array} */
const rsaCipher = (operation, isPrivate, usual) => (input, data) => {
  const key = readKey(input, isPrivate);
  if (key.kind !== 'rsa') throw unsupported();
  const { padding = usual, oaepHash = 'sha1', oaepLabel = '', encoding } = input;
  if (operation === rsa.decrypt && isPrivate && padding === rsa.Padding.pkcs1) {
    const message = 'RSA_PKCS1_PADDING is no longer supported for private decryption';
    throw codedError(TypeError, 'ERR_INVALID_ARG_VALUE', message);
  }
  const label = toBytes(oaepLabel, 'key.oaepLabel', encoding);
  const scheme = { padding, hash: requireAlgorithm(oaepHash), label, isPrivate };
  return asBuffer(operation(key, toBytes(data, 'buffer', encoding), scheme));
};

export const publicEncrypt = rsaCipher(rsa.encrypt, false, rsa.Padding.oaep);
export const privateDecrypt = rsaCipher(rsa.decrypt, true, rsa.Padding.oaep);
export const privateEncrypt = rsaCipher(rsa.encrypt, true, rsa.Padding.pkcs1);
export const publicDecrypt = rsaCipher(rsa.decrypt, false, rsa.Padding.pkcs1);

/** @param {{privateKey: unknown, publicKey: unknown}} keys */
export function diffieHellman({ privateKey, publicKey }) {
  const [own, other] = [readKey(privateKey, true), readKey(publicKey, false)];
  if (own.kind !== other.kind || own.curve !== other.curve || !/^(?:ec|x25519)$/.test(own.kind)) {
    const message = `Incompatible key types for Diffie-Hellman: ${own.kind} and ${other.kind}`;
    throw codedError(Error, 'ERR_CRYPTO_INCOMPATIBLE_KEY', message);
  }
  return asBuffer((own.curve ? curves : curve25519).sharedSecret(own, other));
}

export const getCurves = () => curves.CURVES.map(({ name }) => name);

/** @type {(curve: curves.Curve, key: unknown, encoding?: string) => Material} */
const readPoint = (curve, key, encoding) => {
  const point = curves.decodePoint(curve, toBytes(key, 'key', encoding));
  if (point) return point;
  const message = 'Public key is not valid for specified curve';
  throw codedError(Error, 'ERR_CRYPTO_ECDH_INVALID_PUBLIC_KEY', message);
};

export class ECDH {
  #curve;
  /** @type {Material | undefined} */
  #key;

  /** @param {string} name */
  constructor(name) {
    this.#curve = curves.findCurve(name);
  }

  /** @type {(key: unknown, curve: string, from?: string, to?: string, format?: string) => unknown} */
  static convertKey(key, curve, from, to, format) {
    return encoded(curves.encodePoint(readPoint(curves.findCurve(curve), key, from), format), to);
  }

  get #pair() {
    if (this.#key) return this.#key;
    throw codedError(RangeError, 'ERR_CRYPTO_INVALID_KEYPAIR', 'Invalid key pair');
  }

  /** @type {(encoding?: string, format?: string) => unknown} */
  generateKeys(encoding, format) {
    this.#key = curves.privateKey(this.#curve);
    return this.getPublicKey(encoding, format);
  }

  /** @type {(encoding?: string, format?: string) => unknown} */
  getPublicKey(encoding, format) {
    return encoded(curves.encodePoint(this.#pair, format), encoding);
  }

  /** @param {string} [encoding] */
  getPrivateKey(encoding) {
    return encoded(fromInteger(this.#pair.d), encoding);
  }

  /** @type {(key: unknown, encoding?: string) => this} */
  setPrivateKey(key, encoding) {
    this.#key = curves.privateKey(this.#curve, toInteger(toBytes(key, 'key', encoding)));
    if (this.#key) return this;
    const message = 'Private key is not valid for specified curve.';
    throw codedError(RangeError, 'ERR_CRYPTO_INVALID_KEYTYPE', message);
  }

  /** @type {(key: unknown, from?: string, to?: string) => unknown} */
  computeSecret(key, from, to) {
    return encoded(curves.sharedSecret(this.#pair, readPoint(this.#curve, key, from)), to);
  }
}
