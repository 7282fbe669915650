// `StringDecoder`: decodes bytes in pieces, holding back a character that is cut short.

import { invalidType } from '../errors.js';
import { concat } from './buffer.js';
import { bytesOf, codecFor } from './encodings.js';

const NO_BYTES = new Uint8Array(0);
const NAMES = ['utf8', 'utf16le', 'latin1', 'ascii', 'hex', 'base64', 'base64url'];

/**
 * How many bytes at the end cannot be decoded yet.
 * @type {Record<string, (bytes: Uint8Array) => number>}
 */
const UNFINISHED = {
  utf8(bytes) {
    for (let count = 1; count <= Math.min(3, bytes.length); count++) {
      const leadingOnes = Math.clz32(~(bytes[bytes.length - count] << 24));
      if (leadingOnes !== 1) return leadingOnes > count && leadingOnes <= 4 ? count : 0;
    }
    return 0;
  },
  utf16le(bytes) {
    const odd = bytes.length % 2;
    const isHighSurrogate = (bytes[bytes.length - odd - 1] & 0xfc) === 0xd8;
    return isHighSurrogate ? odd + 2 : odd;
  },
  base64: (bytes) => bytes.length % 3,
  base64url: (bytes) => bytes.length % 3,
};

const HELD = Symbol('held');

/**
 * A function and not a class, so that older code can inherit from it.
 * @type {any}
 */
export const StringDecoder = /** @this {any} */ function StringDecoder(/** @type {string} */ name) {
  const codec = codecFor(name);
  this.encoding = NAMES.find((each) => codecFor(each) === codec);
  Object.defineProperty(this, HELD, { value: NO_BYTES, writable: true });
};

/** @type {Record<string, (this: any, data: any) => string>} */
const methods = {
  write(data) {
    if (typeof data === 'string') return data;
    const fresh = ArrayBuffer.isView(data) && bytesOf(data);
    if (!fresh) {
      const expected = 'an instance of Buffer, TypedArray, or DataView';
      throw invalidType('buf', expected, data);
    }
    const bytes = this[HELD].length > 0 ? concat([this[HELD], fresh]) : fresh;
    const end = bytes.length - (UNFINISHED[this.encoding]?.(bytes) ?? 0);
    this[HELD] = end === bytes.length ? NO_BYTES : new Uint8Array(bytes.subarray(end));
    return codecFor(this.encoding).decode(bytes.subarray(0, end));
  },
  end(data) {
    const text = data === undefined ? '' : this.write(data);
    const held = this[HELD];
    this[HELD] = NO_BYTES;
    return text + codecFor(this.encoding).decode(held);
  },
};
Object.assign(StringDecoder.prototype, methods);
