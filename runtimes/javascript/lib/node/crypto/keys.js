// Making, reading and writing asymmetric keys, with Node's options.

import {
  codedError,
  invalidType,
  invalidValue,
  requireInteger,
  requireType,
  unavailable,
} from '../../errors.js';
import { asBuffer } from '../buffer.js';
import { bytesOf, decode, encode } from '../encodings.js';
import { toBytes } from './common.js';
import { KEY_SIZE } from './curve25519.js';
import * as curves from './curves.js';
import { undecodable } from './der.js';
import { fromDer, fromJwk, lock, read25519, toDer, toJwk } from './key-formats.js';
import { keyObject, materialOf, typeOf, wrongKeyType } from './key-object.js';
import { randomBytes } from './random.js';
import * as rsa from './rsa.js';

/** @import { Material } from './key-object.js' */

const PEM = /-----BEGIN ([A-Z ]*(?:KEY|CERTIFICATE))-----([^]*?)-----END \1-----/g;

/**
 * What the PEM heading of each type of encoding begins with, and the kind of key that it needs.
 * @type {Record<string, Record<string, [prefix: string, kind?: string]>>}
 */
const ENCODINGS = {
  public: { spki: [''], pkcs1: ['RSA ', 'rsa'] },
  private: { pkcs8: [''], pkcs1: ['RSA ', 'rsa'], sec1: ['EC ', 'ec'] },
};

/** @type {(key: Material) => Material} */
export const publicPart = ({ kind, curve, n, e, x, y }) => ({ kind, curve, n, e, x, y });

/** @type {(key: Material, options: any) => unknown} */
export const exportKey = (key, options) => {
  requireType(options, 'object', 'options');
  const { format, type, cipher, passphrase } = options;
  if (format === 'jwk') return toJwk(key);
  if (format !== 'pem' && format !== 'der') throw invalidValue('options.format', format);
  const encodings = ENCODINGS[typeOf(key)];
  if (!Object.hasOwn(encodings, type)) throw invalidValue('options.type', type);
  const [prefix, kind = key.kind] = encodings[type];
  if (kind !== key.kind) {
    const message = `The selected key encoding ${type} can only be used for ${kind.toUpperCase()} keys.`;
    throw codedError(Error, 'ERR_CRYPTO_INCOMPATIBLE_KEY_OPTIONS', message);
  }
  const isLocked = typeOf(key) === 'private' && (cipher ?? passphrase) !== undefined;
  if (isLocked && type !== 'pkcs8') throw unavailable(`Encrypting a ${type} key`, 'Use pkcs8');
  const der = isLocked ? lock(toDer(key, type), cipher, passphrase) : toDer(key, type);
  if (format === 'der') return asBuffer(der);
  const label = `${isLocked ? 'ENCRYPTED ' : prefix}${typeOf(key).toUpperCase()} KEY-----\n`;
  return `-----BEGIN ${label}${decode(der, 'base64').replace(/.{1,64}/g, '$&\n')}-----END ${label}`;
};

/** @type {(text: string, needsPrivate: boolean) => Uint8Array} */
const unwrapPem = (text, needsPrivate) => {
  const block = text.matchAll(PEM).find(([, label]) => !needsPrivate || label.includes('PRIVATE'));
  if (!block) throw undecodable();
  if (block[2].includes('DEK-Info')) throw unavailable('An encrypted key that is not PKCS #8');
  return encode(block[2], 'base64');
};

/**
 * A private key also serves as a public one.
 * @param {any} input A key in any form, or options that have one as `key`.
 * @param {boolean} needsPrivate
 */
export function readKey(input, needsPrivate) {
  const isBare = typeof input === 'string' || bytesOf(input) || materialOf(input);
  if (!isBare && (typeof input !== 'object' || input === null)) {
    throw invalidType('key', 'of type string or an instance of Buffer or KeyObject', input);
  }
  const { key, format = 'pem', passphrase, encoding } = isBare ? { key: input } : input;
  let material = materialOf(key) ?? (format === 'jwk' ? fromJwk(key) : undefined);
  if (!material) {
    const bytes = toBytes(key, 'key', encoding);
    material = fromDer(
      format === 'der' ? bytes : unwrapPem(decode(bytes), needsPrivate),
      passphrase,
    );
  }
  if (material.bytes || (needsPrivate && material.d === undefined)) {
    throw wrongKeyType(material, needsPrivate ? 'private' : 'private or public');
  }
  return material;
}

/** @param {unknown} input */
export const createPrivateKey = (input) => keyObject(readKey(input, true));

/** @param {unknown} input */
export const createPublicKey = (input) => keyObject(publicPart(readKey(input, false)));

/** @type {(kind: string, options: any) => Material} */
export const generate = (kind, options) => {
  requireType(kind, 'string', 'type');
  if (kind === 'ed25519' || kind === 'x25519') {
    return read25519(kind, Uint8Array.from(randomBytes(KEY_SIZE)), true);
  }
  if (kind === 'rsa') {
    const bits = requireInteger(options?.modulusLength, 'options.modulusLength');
    return rsa.generate(bits, BigInt(options.publicExponent ?? 0x10001));
  }
  if (kind === 'ec') {
    requireType(options?.namedCurve, 'string', 'options.namedCurve');
    return /** @type {Material} */ (curves.privateKey(curves.findCurve(options.namedCurve)));
  }
  if (!['rsa-pss', 'dsa', 'dh', 'ed448', 'x448'].includes(kind)) throw invalidValue('type', kind);
  throw unavailable(`The key type ${kind}`, 'The types are: rsa, ec, ed25519, x25519');
};

/** @type {(kind: string, options?: any) => {publicKey: unknown, privateKey: unknown}} */
export const generateKeyPairSync = (kind, options) => {
  const key = generate(kind, options);
  /** @type {(half: Material, encoding: unknown) => unknown} */
  const present = (half, encoding) => (encoding ? exportKey(half, encoding) : keyObject(half));
  return {
    publicKey: present(publicPart(key), options?.publicKeyEncoding),
    privateKey: present(key, options?.privateKeyEncoding),
  };
};
