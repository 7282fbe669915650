// The operations of `crypto.subtle`, in synchronous form.

import { codedError, unavailable } from '../../errors.js';
import { decode, encode } from '../encodings.js';
import { DOMException } from '../web/dom-exception.js';
import * as hashes from './algorithms.js';
import * as asymmetric from './asymmetric.js';
import { Cipheriv, Decipheriv } from './cipher.js';
import { isSameBytes, joinBytes } from './common.js';
import { hkdfSync, pbkdf2Sync } from './derive.js';
import { CryptoKey, secretBytes } from './key-object.js';
import { fromInteger, toInteger } from './numbers.js';
import { Padding } from './rsa.js';
import {
  arrayBuffer,
  bufferSource,
  exportKey,
  hashName,
  importKey,
  keyLength,
  normalise,
} from './subtle-keys.js';

export { exportKey, generateKey, importKey } from './subtle-keys.js';

const WRAP_CHECK = 0xa6a6a6a6a6a6a6a6n;

/** @type {(algorithm: unknown, key: unknown, use: string) => Record<string, any>} */
const optionsFor = (algorithm, key, use) => {
  if (!(key instanceof CryptoKey)) {
    throw codedError(TypeError, 'ERR_INVALID_ARG_TYPE', 'The key is not of type CryptoKey.');
  }
  const options = normalise(algorithm);
  if (options.name === key.algorithm.name && key.usages.includes(use)) return options;
  const message = 'The requested operation is not valid for the provided key';
  throw new DOMException(message, 'InvalidAccessError');
};

/** @type {<T>(operation: () => T) => T} */
const operate = (operation) => {
  try {
    return operation();
  } catch (cause) {
    const { code } = Object(cause);
    if (code === 'ERR_INVALID_ARG_TYPE' || code === 'ERR_FEATURE_UNAVAILABLE_ON_PLATFORM')
      throw cause;
    const message = 'The operation failed for an operation-specific reason';
    throw new DOMException(message, { name: 'OperationError', cause });
  }
};

/**
 * RFC 3394.
 * @type {(cipher: Cipheriv, data: Uint8Array, wraps: boolean) => Uint8Array}
 */
const keyWrap = (cipher, data, wraps) => {
  const text = wraps ? joinBytes(fromInteger(WRAP_CHECK), data) : data.slice();
  const count = text.length / 8 - 1;
  if (!Number.isInteger(count) || count < 2) throw new Error('Invalid length of a wrapped key');
  let check = toInteger(text.subarray(0, 8));
  for (let i = 0; i < 6 * count; i++) {
    const step = wraps ? i + 1 : 6 * count - i;
    const half = text.subarray(8 * (((step - 1) % count) + 1)).subarray(0, 8);
    const block = cipher.update(
      joinBytes(fromInteger(wraps ? check : check ^ BigInt(step), 8), half),
    );
    check = toInteger(block.subarray(0, 8)) ^ (wraps ? BigInt(step) : 0n);
    half.set(block.subarray(8));
  }
  if (!wraps && check !== WRAP_CHECK) throw new Error('The wrapped key is damaged');
  return joinBytes(wraps ? fromInteger(check, 8) : [], text.subarray(8));
};

/** @type {(options: Record<string, any>, key: CryptoKey, data: Uint8Array, encrypts: boolean) => Uint8Array} */
const runCipher = (options, key, data, encrypts) => {
  const { name, iv, counter, length, additionalData, tagLength = 128, label } = options;
  if (name === 'RSA-OAEP') {
    const input = { key, oaepHash: key.algorithm.hash.name, oaepLabel: label };
    return asymmetric[encrypts ? 'publicEncrypt' : 'privateDecrypt'](input, data);
  }
  const Kind = encrypts ? Cipheriv : Decipheriv;
  const family = `aes-${key.algorithm.length}`;
  if (name === 'AES-KW') {
    return keyWrap(new Kind(`${family}-ecb`, key, null).setAutoPadding(false), data, encrypts);
  }
  const start = bufferSource(name === 'AES-CTR' ? counter : iv);
  if (name === 'AES-CTR') {
    const end = BigInt.asUintN(length, toInteger(start)) + BigInt(Math.ceil(data.length / 16));
    if (length < 128 && end > 1n << BigInt(length))
      throw unavailable('A counter that wraps around');
  }
  const authTagLength = tagLength / 8;
  const cipher = new Kind(family + name.slice('AES'.length), key, start, { authTagLength });
  if (name !== 'AES-GCM') return joinBytes(cipher.update(data), cipher.final());
  if (additionalData) cipher.setAAD(bufferSource(additionalData));
  if (encrypts) return joinBytes(cipher.update(data), cipher.final(), cipher.getAuthTag());
  cipher.setAuthTag(data.subarray(-authTagLength));
  return joinBytes(cipher.update(data.subarray(0, -authTagLength)), cipher.final());
};

/** @type {(use: string, encrypts: boolean) => (algorithm: unknown, key: CryptoKey, data: unknown) => ArrayBuffer} */
const cipherFor = (use, encrypts) => (algorithm, key, data) => {
  const options = optionsFor(algorithm, key, use);
  return arrayBuffer(operate(() => runCipher(options, key, bufferSource(data), encrypts)));
};

export const encrypt = cipherFor('encrypt', true);
export const decrypt = cipherFor('decrypt', false);

/** @type {(algorithm: unknown, data: unknown) => ArrayBuffer} */
export const digest = (algorithm, data) =>
  arrayBuffer(hashes.digest(hashes.requireAlgorithm(hashName(algorithm)), bufferSource(data)));

/** @type {(key: CryptoKey, data: unknown) => Uint8Array} */
const mac = (key, data) =>
  hashes.hmac(
    hashes.requireAlgorithm(key.algorithm.hash.name),
    secretBytes(key, 'key'),
    bufferSource(data),
  );

/** @type {(options: Record<string, any>, key: CryptoKey, data: unknown) => [unknown, Uint8Array, object]} */
const signingArguments = ({ name, hash, saltLength }, key, data) => [
  name === 'ECDSA' ? hashName(hash) : key.algorithm.hash?.name,
  bufferSource(data),
  {
    key,
    dsaEncoding: 'ieee-p1363',
    ...(name === 'RSA-PSS' && { padding: Padding.pss, saltLength }),
  },
];

/** @type {(algorithm: unknown, key: CryptoKey, data: unknown) => ArrayBuffer} */
export const sign = (algorithm, key, data) => {
  const options = optionsFor(algorithm, key, 'sign');
  if (options.name === 'HMAC') return arrayBuffer(mac(key, data));
  const args = signingArguments(options, key, data);
  return arrayBuffer(operate(() => asymmetric.sign(...args)));
};

/** @type {(algorithm: unknown, key: CryptoKey, signature: unknown, data: unknown) => boolean} */
export const verify = (algorithm, key, signature, data) => {
  const [options, bytes] = [optionsFor(algorithm, key, 'verify'), bufferSource(signature)];
  if (options.name === 'HMAC') return isSameBytes(mac(key, data), bytes);
  return asymmetric.verify(...signingArguments(options, key, data), bytes);
};

/** @type {(options: Record<string, any>, key: CryptoKey, length: number | null) => Uint8Array} */
const derive = ({ name, hash, salt, info, iterations, public: publicKey }, key, length) => {
  if (key.type === 'private') {
    const secret = asymmetric.diffieHellman({ privateKey: key, publicKey });
    length ??= secret.length * 8;
    if (length > secret.length * 8) throw new Error('derived bit length is too small');
    if (length % 8) secret[length >> 3] &= 0xff00 >> (length % 8);
    return secret.subarray(0, Math.ceil(length / 8));
  }
  if (!length || length % 8) throw new Error('length must be a multiple of 8');
  const [secret, size] = [secretBytes(key, 'key'), length / 8];
  return name === 'HKDF'
    ? new Uint8Array(hkdfSync(hashName(hash), secret, bufferSource(salt), bufferSource(info), size))
    : pbkdf2Sync(secret, bufferSource(salt), iterations, size, hashName(hash));
};

/** @type {(algorithm: unknown, key: CryptoKey, length?: number | null) => ArrayBuffer} */
export const deriveBits = (algorithm, key, length = null) => {
  const options = optionsFor(algorithm, key, 'deriveBits');
  return arrayBuffer(operate(() => derive(options, key, length)));
};

/** @type {(algorithm: unknown, key: CryptoKey, target: unknown, extractable: boolean, usages: string[]) => CryptoKey} */
export const deriveKey = (algorithm, key, target, extractable, usages) => {
  const [options, length] = [optionsFor(algorithm, key, 'deriveKey'), keyLength(normalise(target))];
  const bytes = operate(() => derive(options, key, length));
  return importKey('raw', bytes, target, extractable, usages);
};

/** @type {(format: string, key: CryptoKey, wrapper: CryptoKey, algorithm: unknown) => ArrayBuffer} */
export const wrapKey = (format, key, wrapper, algorithm) => {
  let data = exportKey(format, key);
  if (format === 'jwk') {
    const text = JSON.stringify(data);
    data = encode(text.padEnd(wrapper.algorithm.name === 'AES-KW' ? (text.length + 7) & ~7 : 0));
  }
  return cipherFor('wrapKey', true)(algorithm, wrapper, data);
};

/** @type {(format: string, data: unknown, wrapper: CryptoKey, algorithm: unknown, target: unknown, extractable: boolean, usages: string[]) => CryptoKey} */
export const unwrapKey = (format, data, wrapper, algorithm, target, extractable, usages) => {
  const bytes = new Uint8Array(cipherFor('unwrapKey', false)(algorithm, wrapper, data));
  const source = format === 'jwk' ? JSON.parse(decode(bytes)) : bytes;
  return importKey(format, source, target, extractable, usages);
};
