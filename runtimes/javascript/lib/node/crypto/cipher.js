// `Cipheriv` and `Decipheriv`.

import { codedError, requireType, unavailable } from '../../errors.js';
import { native } from '../../native.js';
import { asBuffer, Buffer } from '../buffer.js';
import { codecFor } from '../encodings.js';
import { Transform } from '../stream/duplex.js';
import { StringDecoder } from '../string-decoder.js';
import {
  invalidState,
  isSameBytes,
  joinBytes,
  lazyStream,
  opensslError,
  toBytes,
} from './common.js';
import { secretBytes } from './key-object.js';

const BLOCK = 16;
const CHACHA = 'chacha20-poly1305';
// In the glue's order.
const MODES = ['ecb', 'cbc', 'ctr', 'cfb', 'ofb', 'gcm', 'stream'];
const KNOWN_TO_NODE = /^(?:(?:id-)?aes|aria|camellia|chacha20$|des-?(?:ede|3)|sm4)/i;

export const getCiphers = () =>
  [128, 192, 256]
    .flatMap((bits) => [`aes${bits}`, ...MODES.slice(0, -1).map((mode) => `aes-${bits}-${mode}`)])
    .concat(CHACHA)
    .sort();

/** @param {string} name */
export function getCipherInfo(name) {
  requireType(name, 'string', 'cipher');
  name = name
    .toLowerCase()
    .replace(/^aes(\d+)$/, 'aes-$1-cbc')
    .replace(/^id-aes/, 'aes-');
  if (name === CHACHA) return { mode: 'stream', name, ivLength: 12, keyLength: 32 };
  const [, bits, mode] = /^aes-(128|192|256)-(ecb|cbc|ctr|cfb|ofb|gcm)$/.exec(name) ?? [];
  if (!mode) return undefined;
  const blockSize = mode === 'ecb' || mode === 'cbc' ? BLOCK : 1;
  const iv = mode !== 'ecb' && { ivLength: mode === 'gcm' ? 12 : BLOCK };
  return { mode, name, blockSize, ...iv, keyLength: Number(bits) / 8 };
}

/** @param {unknown} length */
const invalidTagLength = (length) =>
  codedError(
    TypeError,
    'ERR_CRYPTO_INVALID_AUTH_TAG',
    `Invalid authentication tag length: ${length}`,
  );

const wrongLength = () => opensslError('1C80006B', 'Provider', 'wrong final block length');

class CipherBase extends lazyStream(Transform) {
  #encrypts;
  #mode;
  /** @type {Uint8Array | undefined} */
  #state;
  /** The input that waits for its block to be whole, or to be known not to be the last. */
  #held = new Uint8Array(0);
  #pads = true;
  #hasText = false;
  #tagLength;
  /** @type {Uint8Array | undefined} */
  #tag;
  /** @type {{encoding: string, decoder: any} | undefined} */
  #output;

  /**
   * @param {boolean} encrypts
   * @param {any[]} args
   */
  constructor(encrypts, [name, key, iv, options]) {
    super();
    const info = getCipherInfo(name);
    if (!info && KNOWN_TO_NODE.test(name)) {
      throw unavailable(`The cipher ${name}`, `The ciphers are: ${getCiphers().join(', ')}`);
    }
    if (!info) throw codedError(Error, 'ERR_CRYPTO_UNKNOWN_CIPHER', 'Unknown cipher');
    const keyBytes = secretBytes(key, 'key', options?.encoding);
    const ivBytes = iv === null ? new Uint8Array(0) : toBytes(iv, 'iv');
    if (info.mode === 'gcm' ? !ivBytes.length : ivBytes.length !== (info.ivLength ?? 0)) {
      throw codedError(TypeError, 'ERR_CRYPTO_INVALID_IV', 'Invalid initialization vector');
    }
    if (keyBytes.length !== info.keyLength) {
      throw codedError(RangeError, 'ERR_CRYPTO_INVALID_KEYLEN', 'Invalid key length');
    }
    this.#encrypts = encrypts;
    this.#mode = info.mode;
    this.#tagLength = options?.authTagLength;
    if (this.#isAuthenticated) this.#checkTagLength(this.#tagLength ?? BLOCK);
    this.#state = native.startCipher(MODES.indexOf(info.mode), encrypts, keyBytes, ivBytes);
  }

  get #isAuthenticated() {
    return this.#mode === 'gcm' || this.#mode === 'stream';
  }

  get #isBlockwise() {
    return this.#mode === 'ecb' || this.#mode === 'cbc';
  }

  /** @param {number} length */
  #checkTagLength(length) {
    const isAllowed = this.#mode !== 'gcm' || length === 4 || length === 8 || length >= 12;
    const isExpected = length === (this.#tagLength ?? length);
    if (!(isAllowed && isExpected && length > 0 && length <= BLOCK)) throw invalidTagLength(length);
  }

  /** @type {(bytes: Uint8Array, encoding: string | undefined, step: 'write' | 'end') => any} */
  #present(bytes, encoding, step) {
    if (!encoding || encoding === 'buffer') return asBuffer(bytes);
    this.#output ??= { encoding, decoder: new StringDecoder(encoding) };
    if (codecFor(encoding) !== codecFor(this.#output.encoding)) {
      throw codedError(Error, 'ERR_INTERNAL_ASSERTION', 'Cannot change encoding');
    }
    return this.#output.decoder[step](asBuffer(bytes));
  }

  /** @type {(data: unknown, inputEncoding?: string, outputEncoding?: string) => any} */
  update(data, inputEncoding, outputEncoding) {
    const all = joinBytes(this.#held, toBytes(data, 'data', inputEncoding));
    if (!this.#state) throw new Error('Trying to add data in unsupported state');
    let kept = this.#isBlockwise ? all.length % BLOCK : 0;
    if (this.#isBlockwise && !this.#encrypts && this.#pads) kept ||= Math.min(BLOCK, all.length);
    this.#held = all.slice(all.length - kept);
    const ready = all.subarray(0, all.length - kept);
    if (ready.length > 0) native.applyCipher(this.#state, ready);
    this.#hasText ||= ready.length > 0;
    return this.#present(ready, outputEncoding, 'write');
  }

  /** @param {Uint8Array} state */
  #lastBlock(state) {
    let block = this.#held;
    const missing = BLOCK - block.length;
    if (this.#encrypts && this.#pads) block = joinBytes(block, Array(missing).fill(missing));
    if (block.length !== BLOCK && (this.#pads || block.length > 0)) throw wrongLength();
    native.applyCipher(state, block);
    if (this.#encrypts || !this.#pads) return block;
    const count = block[BLOCK - 1];
    if (count < 1 || count > BLOCK || block.subarray(-count).some((byte) => byte !== count)) {
      throw opensslError('1C800064', 'Provider', 'bad decrypt');
    }
    return block.subarray(0, BLOCK - count);
  }

  /** @param {Uint8Array} state */
  #settleTag(state) {
    const tag = new Uint8Array(BLOCK);
    native.writeTag(state, tag);
    if (this.#encrypts) this.#tag = tag.subarray(0, this.#tagLength);
    else if (!this.#tag || !isSameBytes(this.#tag, tag.subarray(0, this.#tag.length))) {
      throw new Error('Unsupported state or unable to authenticate data');
    }
  }

  /** @param {string} [encoding] */
  final(encoding) {
    const state = this.#state;
    if (!state) throw invalidState();
    this.#state = undefined;
    if (this.#isAuthenticated) this.#settleTag(state);
    return this.#present(this.#isBlockwise ? this.#lastBlock(state) : this.#held, encoding, 'end');
  }

  setAutoPadding(pads = true) {
    if (!this.#state) throw invalidState('Invalid state for operation setAutoPadding');
    this.#pads = Boolean(pads);
    return this;
  }

  /** @type {(data: unknown, options?: {encoding?: string}) => this} */
  setAAD(data, options) {
    if (!this.#state || !this.#isAuthenticated || this.#hasText) {
      throw invalidState('Invalid state for operation setAAD');
    }
    native.authenticate(this.#state, toBytes(data, 'aadbuf', options?.encoding));
    return this;
  }

  getAuthTag() {
    if (!this.#encrypts || !this.#tag) throw invalidState('Invalid state for operation getAuthTag');
    return Buffer.from(this.#tag);
  }

  /** @type {(tag: unknown, encoding?: string) => this} */
  setAuthTag(tag, encoding) {
    const bytes = toBytes(tag, 'buffer', encoding).slice();
    if (this.#encrypts || !this.#state || !this.#isAuthenticated || this.#tag) {
      throw invalidState('Invalid state for operation setAuthTag');
    }
    this.#checkTagLength(bytes.length);
    this.#tag = bytes;
    return this;
  }

  /** @type {(chunk: unknown, encoding: string, done: Function) => void} */
  _transform(chunk, encoding, done) {
    done(null, this.update(chunk, encoding));
  }

  /** @param {Function} done */
  _flush(done) {
    try {
      this.push(this.final());
    } catch (error) {
      return done(error);
    }
    done();
  }
}

export class Cipheriv extends CipherBase {
  /** @param {unknown[]} args The cipher's name, the key, the IV and options. */
  constructor(...args) {
    super(true, args);
  }
}

export class Decipheriv extends CipherBase {
  /** @param {unknown[]} args As for `Cipheriv`. */
  constructor(...args) {
    super(false, args);
  }
}
