// `KeyObject` and `CryptoKey`, and the key material that they hide.

import { codedError, invalidType } from '../../errors.js';
import { loadPart } from '../../lazy.js';
import { Buffer } from '../buffer.js';
import { decode } from '../encodings.js';
import { COMPARED } from '../types.js';
import { isSameBytes, toBytes } from './common.js';

/**
 * A secret key has `bytes`. An asymmetric one has a `kind`, and the fields that JWK gives that
 * kind: big integers for RSA and EC, and bytes for the others. A private key has `d`.
 * @typedef {Record<string, any>} Material
 */

/** @type {WeakMap<object, Material>} */
const materials = new WeakMap();

/** @type {(key: any) => Material | undefined} */
export const materialOf = (key) => materials.get(key);

/** @param {Material} material */
export const typeOf = (material) =>
  material.bytes ? 'secret' : material.d === undefined ? 'public' : 'private';

/** @type {(material: Material, expected: string) => Error} */
export const wrongKeyType = (material, expected) =>
  codedError(
    TypeError,
    'ERR_CRYPTO_INVALID_KEY_OBJECT_TYPE',
    `Invalid key object type ${typeOf(material)}, expected ${expected}.`,
  );

/** @type {(key: object) => Material} */
const own = (key) => /** @type {Material} */ (materials.get(key));

export class KeyObject {
  /** @param {Material} material */
  constructor(material) {
    if (typeof material !== 'object') throw invalidType('handle', 'of type object', material);
    materials.set(this, material);
  }

  /** @param {unknown} key */
  static from(key) {
    if (key instanceof CryptoKey) return keyObject(own(key));
    throw invalidType('key', 'an instance of CryptoKey', key);
  }

  [COMPARED]() {
    return this.export({ format: 'jwk' });
  }

  get type() {
    return typeOf(own(this));
  }

  get symmetricKeySize() {
    return own(this).bytes?.length;
  }

  get asymmetricKeyType() {
    return own(this).kind;
  }

  get asymmetricKeyDetails() {
    const { kind, n, e, curve } = own(this);
    if (kind === 'rsa') return { modulusLength: n.toString(2).length, publicExponent: e };
    return kind && (curve ? { namedCurve: curve.name } : {});
  }

  get [Symbol.toStringTag]() {
    return 'KeyObject';
  }

  /** @param {any} [options] */
  export(options) {
    const { bytes } = own(this);
    if (!bytes) return loadPart('node/crypto/keys.js').exportKey(own(this), options);
    return options?.format === 'jwk'
      ? { kty: 'oct', k: decode(bytes, 'base64url') }
      : Buffer.from(bytes);
  }

  /** @param {unknown} other */
  equals(other) {
    if (!(other instanceof KeyObject)) {
      throw invalidType('otherKeyObject', 'an instance of KeyObject', other);
    }
    const options = { format: 'der', type: this.type === 'public' ? 'spki' : 'pkcs8' };
    return this.type === other.type && isSameBytes(this.export(options), other.export(options));
  }
}

const KINDS = {
  secret: class SecretKeyObject extends KeyObject {},
  public: class PublicKeyObject extends KeyObject {},
  private: class PrivateKeyObject extends KeyObject {},
};

/** @type {(material: Material) => KeyObject} */
export const keyObject = (material) => new KINDS[typeOf(material)](material);

export class CryptoKey {
  /**
   * @param {Material} material
   * @param {any} algorithm
   * @param {boolean} extractable
   * @param {string[]} usages
   */
  constructor(material, algorithm, extractable, usages) {
    if (!algorithm) throw codedError(TypeError, 'ERR_ILLEGAL_CONSTRUCTOR', 'Illegal constructor');
    materials.set(this, material);
    this.type = typeOf(material);
    this.extractable = Boolean(extractable);
    this.algorithm = algorithm;
    this.usages = usages;
    Object.freeze(this);
  }

  get [Symbol.toStringTag]() {
    return 'CryptoKey';
  }
}

/** @type {(key: unknown, name: string, encoding?: string) => Uint8Array} */
export const secretBytes = (key, name, encoding) => {
  const material = materialOf(key);
  if (material && !material.bytes) throw wrongKeyType(material, 'secret');
  return material ? material.bytes : toBytes(key, name, encoding);
};

/** @type {(key: unknown, encoding?: string) => KeyObject} */
export const createSecretKey = (key, encoding) =>
  keyObject({ bytes: toBytes(key, 'key', encoding).slice() });
