// The global `crypto`.

import { loadPart } from '../../lazy.js';
import { setImmediate } from '../timers.js';
import { getRandomValues, randomUUID } from './random.js';

export { CryptoKey } from './key-object.js';

const OPERATIONS = `encrypt decrypt sign verify digest generateKey deriveKey deriveBits importKey
  exportKey wrapKey unwrapKey`.split(/\s+/);

export class SubtleCrypto {}

for (const name of OPERATIONS) {
  /** @param {unknown[]} args */
  const value = async (...args) => {
    const result = loadPart('node/crypto/subtle.js')[name](...args);
    return new Promise((resolve) => setImmediate(resolve, result));
  };
  Object.defineProperty(SubtleCrypto.prototype, name, {
    value,
    writable: true,
    configurable: true,
  });
}

const subtle = new SubtleCrypto();

export class Crypto {
  get subtle() {
    return subtle;
  }

  /** @param {unknown} array */
  getRandomValues(array) {
    return getRandomValues(array);
  }

  randomUUID() {
    return randomUUID();
  }
}

export const crypto = new Crypto();
