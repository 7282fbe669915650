// `TextEncoder` and `TextDecoder`.

import { codedError, invalidType } from '../errors.js';
import { native } from '../native.js';
import { concat } from './buffer.js';
import { bytesOf, decode } from './encodings.js';

export class TextEncoder {
  [Symbol.for('nodejs.util.inspect.custom')]() {
    return { encoding: this.encoding };
  }

  get encoding() {
    return 'utf-8';
  }

  encode(text = '') {
    return native.encodeUtf8(String(text));
  }

  /**
   * @param {string} text
   * @param {Uint8Array} target
   */
  encodeInto(text, target) {
    const bytes = native.encodeUtf8(text);
    let written = Math.min(bytes.length, target.length);
    while ((bytes[written] & 0xc0) === 0x80) written--;
    const part = bytes.subarray(0, written);
    target.set(part);
    return { read: native.decodeUtf8(part).length, written };
  }
}

/**
 * @typedef {object} Decoding
 * @property {string} labels The first is its name.
 * @property {(bytes: Uint8Array) => number} unfinished How many bytes at the end await more.
 * @property {(bytes: Uint8Array, fatal: boolean) => string | null} decode Null if invalid and fatal.
 */

// What bytes 0x80 to 0x9f stand for. The rest of windows-1252 is Latin-1.
const WINDOWS_1252 = '€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ';

/** @type {(labels: string, isBigEndian: boolean) => Decoding} */
const utf16 = (labels, isBigEndian) => ({
  labels,
  unfinished(bytes) {
    const odd = bytes.length % 2;
    const highByte = bytes[bytes.length - odd - (isBigEndian ? 2 : 1)];
    return odd + ((highByte & 0xfc) === 0xd8 ? 2 : 0);
  },
  decode(bytes, fatal) {
    const ordered = isBigEndian ? bytes.map((_, i) => bytes[i ^ 1]) : bytes;
    // A stray last byte is as ill-formed as a lone surrogate.
    const text = decode(ordered, 'utf16le') + (bytes.length % 2 ? '\ud800' : '');
    return fatal && !text.isWellFormed() ? null : text.toWellFormed();
  },
});

/** @type {Decoding[]} */
const DECODINGS = [
  {
    labels: 'utf-8 utf8 unicode-1-1-utf-8',
    unfinished(bytes) {
      for (let count = 1; count <= Math.min(3, bytes.length); count++) {
        const byte = bytes[bytes.length - count];
        if ((byte & 0xc0) !== 0x80) return Math.clz32(~byte << 24) > count ? count : 0;
      }
      return 0;
    },
    decode: (bytes, fatal) => (fatal && !native.isUtf8(bytes) ? null : native.decodeUtf8(bytes)),
  },
  utf16('utf-16le utf-16', false),
  utf16('utf-16be', true),
  {
    labels: 'windows-1252 cp1252 latin1 l1 iso-8859-1 iso8859-1 ascii us-ascii',
    unfinished: () => 0,
    decode: (bytes) =>
      decode(bytes, 'latin1').replace(/[\x80-\x9f]/g, (c) => WINDOWS_1252[c.charCodeAt(0) - 0x80]),
  },
];

export class TextDecoder {
  #decoding;
  #fatal;
  #ignoreBOM;
  #held = new Uint8Array(0);
  #isAtStart = true;

  /** @param {{fatal?: boolean, ignoreBOM?: boolean}} [options] */
  constructor(label = 'utf-8', options = undefined) {
    const wanted = String(label).trim().toLowerCase();
    const decoding = DECODINGS.find(({ labels }) => labels.split(' ').includes(wanted));
    if (!decoding) {
      const message = `The "${label}" encoding is not supported`;
      throw codedError(RangeError, 'ERR_ENCODING_NOT_SUPPORTED', message);
    }
    this.#decoding = decoding;
    this.#fatal = Boolean(options?.fatal);
    this.#ignoreBOM = Boolean(options?.ignoreBOM);
  }

  get encoding() {
    return this.#decoding.labels.split(' ')[0];
  }

  get fatal() {
    return this.#fatal;
  }

  get ignoreBOM() {
    return this.#ignoreBOM;
  }

  /**
   * @param {unknown} input
   * @param {{stream?: boolean}} [options]
   */
  decode(input = new Uint8Array(0), options = undefined) {
    const given = bytesOf(input);
    if (!given) throw invalidType('input', 'an instance of ArrayBuffer or ArrayBufferView', input);
    const bytes = this.#held.length > 0 ? concat([this.#held, given]) : given;
    const end = bytes.length - (options?.stream ? this.#decoding.unfinished(bytes) : 0);
    this.#held = new Uint8Array(bytes.subarray(end));
    const text = this.#decoding.decode(bytes.subarray(0, end), this.#fatal);
    if (text === null) {
      const message = `The encoded data was not valid for encoding ${this.encoding}`;
      throw codedError(TypeError, 'ERR_ENCODING_INVALID_ENCODED_DATA', message);
    }
    const dropsMark = this.#isAtStart && !this.#ignoreBOM && text.startsWith('\ufeff');
    this.#isAtStart = !options?.stream || (this.#isAtStart && text === '');
    return dropsMark ? text.slice(1) : text;
  }
}
