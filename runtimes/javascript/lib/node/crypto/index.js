// `crypto`. What concerns asymmetric keys is loaded when it is first used.

import {
  codedError,
  invalidType,
  invalidValue,
  requireInteger,
  withMissing,
} from '../../errors.js';
import { deferred, loadPart, withLazy } from '../../lazy.js';
import { bytesOf } from '../encodings.js';
import { getHashes } from './algorithms.js';
import { Cipheriv, Decipheriv, getCipherInfo, getCiphers } from './cipher.js';
import { isSameBytes, withCallback } from './common.js';
import { hkdfSync, pbkdf2Sync, scryptSync } from './derive.js';
import { hash, Hash, Hmac } from './hash.js';
import { createSecretKey, KeyObject } from './key-object.js';
import { getRandomValues, randomBytes, randomFillSync, randomInt, randomUUID } from './random.js';
import { crypto as webcrypto } from './web.js';

const ASYMMETRIC = 'node/crypto/asymmetric.js';

const asymmetric = deferred(
  ASYMMETRIC,
  `checkPrimeSync createPrivateKey createPublicKey diffieHellman generateKeyPairSync
  generatePrimeSync getCurves privateDecrypt privateEncrypt publicDecrypt publicEncrypt sign verify`,
);

/** @type {(operation: Function) => (...args: unknown[]) => unknown} */
const withOptionalCallback =
  (operation) =>
  (...args) =>
    (typeof args.at(-1) === 'function' ? withCallback(operation) : operation)(...args);

/** @param {unknown[]} buffers */
function timingSafeEqual(...buffers) {
  const [a, b] = [0, 1].map((index) => {
    const bytes = bytesOf(buffers[index]);
    if (bytes) return bytes;
    const expected = 'an instance of ArrayBuffer, Buffer, TypedArray, or DataView';
    throw invalidType(`buf${index + 1}`, expected, buffers[index]);
  });
  if (a.length === b.length) return isSameBytes(a, b);
  const message = 'Input buffers must have the same byte length';
  throw codedError(RangeError, 'ERR_CRYPTO_TIMING_SAFE_EQUAL_LENGTH', message);
}

/** @type {(type: string, options: {length: number}) => KeyObject} */
const generateKeySync = (type, options) => {
  const length = requireInteger(options?.length, 'options.length', 8);
  if (type !== 'aes' && type !== 'hmac') throw invalidValue('type', type);
  if (type === 'aes' && ![128, 192, 256].includes(length))
    throw invalidValue('options.length', length);
  return createSecretKey(randomBytes(length >> 3));
};

const generateKeyPair = withCallback(asymmetric.generateKeyPairSync, Object.values);
Object.defineProperty(generateKeyPair, Symbol.for('nodejs.util.promisify.custom'), {
  value: async (/** @type {unknown[]} */ ...args) => asymmetric.generateKeyPairSync(...args),
});

/** @type {(Kind: any) => (...args: unknown[]) => unknown} */
const maker =
  (Kind) =>
  (...args) =>
    new Kind(...args);

/** @type {(name: string) => (argument: unknown) => unknown} */
const asymmetricMaker = (name) => (argument) => new (loadPart(ASYMMETRIC)[name])(argument);

export const crypto = {
  ...asymmetric,
  Cipheriv,
  Decipheriv,
  Hash,
  Hmac,
  KeyObject,
  checkPrime: withCallback(asymmetric.checkPrimeSync),
  constants: {
    RSA_PKCS1_PADDING: 1,
    RSA_NO_PADDING: 3,
    RSA_PKCS1_OAEP_PADDING: 4,
    RSA_PKCS1_PSS_PADDING: 6,
    RSA_PSS_SALTLEN_DIGEST: -1,
    RSA_PSS_SALTLEN_MAX_SIGN: -2,
    RSA_PSS_SALTLEN_AUTO: -2,
    POINT_CONVERSION_COMPRESSED: 2,
    POINT_CONVERSION_UNCOMPRESSED: 4,
    POINT_CONVERSION_HYBRID: 6,
  },
  createCipheriv: maker(Cipheriv),
  createDecipheriv: maker(Decipheriv),
  createECDH: asymmetricMaker('ECDH'),
  createHash: maker(Hash),
  createHmac: maker(Hmac),
  createSecretKey,
  createSign: asymmetricMaker('Sign'),
  createVerify: asymmetricMaker('Verify'),
  generateKey: withCallback(generateKeySync),
  generateKeyPair,
  generateKeySync,
  generatePrime: withCallback(asymmetric.generatePrimeSync),
  getCipherInfo,
  getCiphers,
  getFips: () => 0,
  getHashes,
  getRandomValues,
  hash,
  hkdf: withCallback(hkdfSync),
  hkdfSync,
  pbkdf2: withCallback(pbkdf2Sync),
  pbkdf2Sync,
  pseudoRandomBytes: withOptionalCallback(randomBytes),
  randomBytes: withOptionalCallback(randomBytes),
  randomFill: withCallback(randomFillSync),
  randomFillSync,
  randomInt: withOptionalCallback(randomInt),
  randomUUID,
  scrypt: withCallback(scryptSync),
  scryptSync,
  sign: withOptionalCallback(asymmetric.sign),
  subtle: webcrypto.subtle,
  timingSafeEqual,
  verify: withOptionalCallback(asymmetric.verify),
  webcrypto,
};
withLazy(crypto, ASYMMETRIC, 'ECDH Sign Verify');
withMissing(
  crypto,
  'crypto',
  `Certificate Cipher Decipher DiffieHellman DiffieHellmanGroup X509Certificate createCipher
  createDecipher createDiffieHellman createDiffieHellmanGroup getDiffieHellman secureHeapUsed
  setEngine setFips`,
);
