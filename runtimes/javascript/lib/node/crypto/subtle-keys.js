// Making, importing and exporting the keys of `crypto.subtle`.

import { codedError, unavailable } from '../../errors.js';
import { bytesOf, encode } from '../encodings.js';
import { DOMException } from '../web/dom-exception.js';
import { requireAlgorithm } from './algorithms.js';
import { decodePoint, findCurve } from './curves.js';
import { fromDer, fromJwk, publicBytes, read25519, toDer } from './key-formats.js';
import { CryptoKey, keyObject, materialOf, typeOf } from './key-object.js';
import { generate, publicPart } from './keys.js';
import { bitLength, fromInteger, toInteger } from './numbers.js';
import { randomBytes } from './random.js';

/** @import { Material } from './key-object.js' */

const CIPHER_USES = 'encrypt decrypt wrapKey unwrapKey';
const DERIVING = 'deriveKey deriveBits';
const PUBLIC_USES = ['encrypt', 'verify', 'wrapKey'];

/**
 * The kind of key that each algorithm has, what it can be used for, and JWK's name for it.
 * @type {Record<string, [kind: string, uses: string, jwk?: string]>}
 */
const ALGORITHMS = {
  'AES-CBC': ['aes', CIPHER_USES, 'CBC'],
  'AES-CTR': ['aes', CIPHER_USES, 'CTR'],
  'AES-GCM': ['aes', CIPHER_USES, 'GCM'],
  'AES-KW': ['aes', 'wrapKey unwrapKey', 'KW'],
  HMAC: ['hmac', 'sign verify', 'HS'],
  HKDF: ['password', DERIVING],
  PBKDF2: ['password', DERIVING],
  'RSASSA-PKCS1-v1_5': ['rsa', 'sign verify', 'RS'],
  'RSA-PSS': ['rsa', 'sign verify', 'PS'],
  'RSA-OAEP': ['rsa', CIPHER_USES, 'RSA-OAEP-'],
  ECDSA: ['ec', 'sign verify'],
  ECDH: ['ec', DERIVING],
  Ed25519: ['ed25519', 'sign verify'],
  X25519: ['x25519', DERIVING],
};

/** @type {(given: any, names?: string[]) => Record<string, any>} */
export const normalise = (given, names = Object.keys(ALGORITHMS)) => {
  const options = typeof given === 'string' ? { name: given } : given;
  const name = names.find((each) => each.toLowerCase() === String(options?.name).toLowerCase());
  if (name) return { ...options, name };
  if (/448$/.test(options?.name)) throw unavailable(`The algorithm ${options.name}`);
  throw new DOMException('Unrecognized algorithm name', 'NotSupportedError');
};

/** @param {unknown} given */
export const hashName = (given) =>
  normalise(given, ['SHA-1', 'SHA-256', 'SHA-384', 'SHA-512']).name;

/** @param {unknown} data */
export function bufferSource(data) {
  const bytes = bytesOf(data);
  if (bytes) return bytes;
  const message =
    'The argument is not an instance of ArrayBuffer, Buffer, TypedArray, or DataView.';
  throw codedError(TypeError, 'ERR_INVALID_ARG_TYPE', message);
}

/** @param {Uint8Array} bytes */
export const arrayBuffer = (bytes) => new Uint8Array(bytes).buffer;

/** @param {string} message */
const dataError = (message) => new DOMException(message, 'DataError');

/** @type {(options: Record<string, any>, key: Material) => object} */
const describe = ({ name, hash, namedCurve }, key) => {
  const [kind] = ALGORITHMS[name];
  const isSecret = ['aes', 'hmac', 'password'].includes(kind);
  if (isSecret ? !key.bytes : kind !== key.kind) throw dataError('Invalid key type');
  const length = key.bytes?.length * 8;
  if (kind === 'aes' && ![128, 192, 256].includes(length)) throw dataError('Invalid key length');
  if (kind === 'hmac' && !length) throw dataError('Zero-length key is not supported');
  if (kind === 'ec' && key.curve.jwk !== namedCurve) throw dataError('Named curve mismatch');
  if (kind === 'aes') return { name, length };
  if (kind === 'hmac') return { name, length, hash: { name: hashName(hash) } };
  if (kind !== 'rsa') return kind === 'ec' ? { name, namedCurve } : { name };
  const [modulusLength, publicExponent] = [bitLength(key.n), fromInteger(key.e)];
  return { name, modulusLength, publicExponent, hash: { name: hashName(hash) } };
};

/** @type {(name: string, type: string, use: string) => boolean} */
const allows = (name, type, use) =>
  ALGORITHMS[name][1].split(' ').includes(use) &&
  (type === 'secret' || PUBLIC_USES.includes(use) === (type === 'public'));

/** @type {(key: Material, options: Record<string, any>, extractable: boolean, usages: string[]) => CryptoKey} */
const cryptoKey = (key, options, extractable, usages) => {
  const type = typeOf(key);
  if (!usages.every((use) => allows(options.name, type, use))) {
    throw new DOMException(`Unsupported key usage for a ${options.name} key`, 'SyntaxError');
  }
  if (usages.length === 0 && type !== 'public') {
    throw new DOMException('Usages cannot be empty when creating a key.', 'SyntaxError');
  }
  return new CryptoKey(key, describe(options, key), extractable, [...new Set(usages)]);
};

/**
 * The bits that a new secret key for the algorithm has.
 * @param {Record<string, any>} options
 */
export const keyLength = ({ name, length, hash }) =>
  length ?? (name === 'HMAC' ? requireAlgorithm(hashName(hash)).blockSize * 8 : null);

/** @type {(algorithm: unknown, extractable: boolean, usages: string[]) => unknown} */
export const generateKey = (algorithm, extractable, usages) => {
  const options = normalise(algorithm);
  const [kind] = ALGORITHMS[options.name];
  if (kind === 'password') normalise(options, []);
  if (kind === 'aes' || kind === 'hmac') {
    const bytes = Uint8Array.from(randomBytes(keyLength(options) >> 3));
    return cryptoKey({ bytes }, options, extractable, usages);
  }
  const publicExponent = options.publicExponent && toInteger(bufferSource(options.publicExponent));
  const key = generate(kind, { ...options, publicExponent });
  const publicUses = usages.filter((use) => PUBLIC_USES.includes(use));
  const privateUses = usages.filter((use) => !PUBLIC_USES.includes(use));
  return {
    publicKey: cryptoKey(publicPart(key), options, true, publicUses),
    privateKey: cryptoKey(key, options, extractable, privateUses),
  };
};

/** @type {(format: string, data: any, options: Record<string, any>) => Material | undefined} */
const readMaterial = (format, data, { name, namedCurve }) => {
  const [kind] = ALGORITHMS[name];
  if (format === 'jwk')
    return data.kty === 'oct' ? { bytes: encode(data.k, 'base64url') } : fromJwk(data);
  if (format !== 'raw') {
    const key = fromDer(data);
    return format === (typeOf(key) === 'public' ? 'spki' : 'pkcs8') ? key : undefined;
  }
  if (kind === 'ec') return decodePoint(findCurve(namedCurve), data);
  return kind.endsWith('25519') ? read25519(kind, data, false) : { bytes: data.slice() };
};

/** @type {(format: string, data: unknown, algorithm: unknown, extractable: boolean, usages: string[]) => CryptoKey} */
export const importKey = (format, data, algorithm, extractable, usages) => {
  const options = normalise(algorithm);
  const source = format === 'jwk' ? data : bufferSource(data);
  let key;
  try {
    key = readMaterial(format, source, options);
  } catch (cause) {
    const isMissing = Object(cause).code === 'ERR_FEATURE_UNAVAILABLE_ON_PLATFORM';
    throw isMissing ? cause : new DOMException('Invalid keyData', { name: 'DataError', cause });
  }
  if (!key) throw dataError('Invalid keyData');
  return cryptoKey(key, options, extractable, [...usages]);
};

/** @param {CryptoKey} key */
function jwkAlgorithm({ algorithm: { name, length, hash } }) {
  const [kind, , label] = ALGORITHMS[name];
  if (kind === 'aes') return { alg: `A${length}${label}` };
  return label && { alg: `${label}${hash.name.slice('SHA-'.length)}`.replace(/-1$/, '') };
}

/** @type {(format: string, key: CryptoKey) => unknown} */
export const exportKey = (format, key) => {
  const material = /** @type {Material} */ (materialOf(key));
  if (!key.extractable) throw new DOMException('key is not extractable', 'InvalidAccessException');
  if (format === 'jwk') {
    const fields = keyObject(material).export({ format });
    return { key_ops: key.usages, ext: key.extractable, ...fields, ...jwkAlgorithm(key) };
  }
  if (format === 'raw' && key.type !== 'private' && material.kind !== 'rsa') {
    return arrayBuffer(material.bytes ?? publicBytes(material));
  }
  if (key.type === { spki: 'public', pkcs8: 'private' }[format]) {
    return arrayBuffer(toDer(material, format));
  }
  const message = `Unable to export a ${format} ${key.algorithm.name} ${key.type} key`;
  throw new DOMException(message, 'InvalidAccessError');
};
