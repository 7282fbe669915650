// `Hash`, `Hmac` and `crypto.hash`.

import { codedError, requireInteger, requireType } from '../../errors.js';
import { native } from '../../native.js';
import { Transform } from '../stream/duplex.js';
import { findAlgorithm, finish, keyedStates, requireAlgorithm } from './algorithms.js';
import { encoded, lazyStream, toBytes } from './common.js';
import { secretBytes } from './key-object.js';

const alreadyDigested = () =>
  codedError(Error, 'ERR_CRYPTO_HASH_FINALIZED', 'Digest already called');

class DigestStream extends lazyStream(Transform) {
  /** @type {(chunk: unknown, encoding: string, done: Function) => void} */
  _transform(chunk, encoding, done) {
    this.update(chunk, encoding);
    done();
  }
}

export class Hash extends DigestStream {
  #algorithm;
  #size;
  #state;
  #isDigested = false;
  /**
   * A stream that has ended still gives its digest once.
   * @type {Uint8Array | undefined}
   */
  #result;

  /**
   * @param {string} name
   * @param {{outputLength?: number}} [options]
   */
  constructor(name, options) {
    super();
    requireType(name, 'string', 'algorithm');
    const algorithm = findAlgorithm(name);
    if (!algorithm) throw new Error('Digest method not supported');
    this.#algorithm = algorithm;
    this.#size = requireInteger(options?.outputLength ?? algorithm.size, 'options.outputLength');
    if (this.#size !== algorithm.size && !algorithm.name.startsWith('shake')) {
      const message = 'error:030000B2:digital envelope routines::not XOF or invalid length';
      throw codedError(Error, 'ERR_OSSL_EVP_NOT_XOF_OR_INVALID_LENGTH', message);
    }
    this.#state = native.startHash(algorithm.index);
  }

  /** @type {(data: unknown, encoding?: string) => this} */
  update(data, encoding) {
    if (this.#result) throw alreadyDigested();
    native.updateHash(this.#state, toBytes(data, 'data', encoding));
    return this;
  }

  /** @param {string} [encoding] */
  digest(encoding) {
    if (this.#isDigested) throw alreadyDigested();
    this.#isDigested = true;
    return encoded((this.#result ??= finish(this.#state, this.#size)), encoding);
  }

  /** @param {{outputLength?: number}} [options] */
  copy(options) {
    if (this.#result) throw alreadyDigested();
    const twin = new Hash(this.#algorithm.name, options);
    twin.#state.set(this.#state);
    return twin;
  }

  /** @param {Function} done */
  _flush(done) {
    done(null, encoded((this.#result ??= finish(this.#state, this.#size)).slice()));
  }
}

export class Hmac extends DigestStream {
  #size;
  /** @type {Uint8Array[] | undefined} */
  #states;

  /**
   * @param {string} name
   * @param {unknown} key
   * @param {{encoding?: string}} [options]
   */
  constructor(name, key, options) {
    super();
    const algorithm = requireAlgorithm(name, 'hmac');
    this.#size = algorithm.size;
    this.#states = keyedStates(algorithm, secretBytes(key, 'key', options?.encoding));
  }

  /** @type {(data: unknown, encoding?: string) => this} */
  update(data, encoding) {
    if (!this.#states) throw alreadyDigested();
    native.updateHash(this.#states[0], toBytes(data, 'data', encoding));
    return this;
  }

  /** @param {string} [encoding] */
  digest(encoding) {
    if (!this.#states) return encoded(new Uint8Array(0), encoding);
    const [inner, outer] = this.#states;
    this.#states = undefined;
    return encoded(finish(outer, this.#size, finish(inner, this.#size)), encoding);
  }

  /** @param {Function} done */
  _flush(done) {
    done(null, this.digest());
  }
}

/** @type {(name: string, data: unknown, encoding?: string) => unknown} */
export const hash = (name, data, encoding = 'hex') => new Hash(name).update(data).digest(encoding);
