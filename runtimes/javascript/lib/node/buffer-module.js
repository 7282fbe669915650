// The `buffer` module.

import { withMissing } from '../errors.js';
import { loadPart, withLazy } from '../lazy.js';
import { native } from '../native.js';
import { Buffer, INSPECT_MAX_BYTES, MAX_LENGTH, requireBytes } from './buffer.js';
import { bytesOf } from './encodings.js';

const MAX_STRING_LENGTH = 2 ** 30 - 1;

/** @param {unknown} input */
const inputBytes = (input) => requireBytes(bytesOf(input) ?? input, 'input');

/** @type {(source: Uint8Array, from: string, to: string) => Uint8Array} */
const transcode = (source, from, to) => {
  const text = Buffer.from(source).toString(from);
  const tooWide = /^(?:latin1|binary)$/.test(to)
    ? /[^\0-\xff]/gu
    : to === 'ascii' && /[^\0-\x7f]/gu;
  return Buffer.from(tooWide ? text.replace(tooWide, '?') : text, to);
};

// Node does not document these, but packages call them.
for (const encoding of ['ascii', 'base64', 'base64url', 'hex', 'latin1', 'ucs2', 'utf8']) {
  /** @type {(this: Uint8Array, start?: number, end?: number) => string} */
  Buffer.prototype[`${encoding}Slice`] = function (start, end) {
    return Buffer.prototype.toString.call(this, encoding, start, end);
  };
  /** @type {(this: Uint8Array, text: string, offset?: number, length?: number) => number} */
  Buffer.prototype[`${encoding}Write`] = function (text, offset, length) {
    return Buffer.prototype.write.call(this, text, offset, length, encoding);
  };
}

/** @param {string} name One of the engine's functions, which throws the engine's `DOMException`. */
function withOwnError(name) {
  const convert = Reflect.get(globalThis, name);
  /** @param {unknown} data */
  const wrapper = (data) => {
    const text = `${data}`;
    try {
      return convert(text);
    } catch (error) {
      if (Object(error).name !== 'InvalidCharacterError') throw error;
      throw new (loadPart('node/web/dom-exception.js').DOMException)(
        'Invalid character',
        'InvalidCharacterError',
      );
    }
  };
  return Object.defineProperty(wrapper, 'name', { value: name });
}

export const bufferModule = {
  Buffer,
  INSPECT_MAX_BYTES,
  SlowBuffer: Buffer.allocUnsafeSlow,
  atob: withOwnError('atob'),
  btoa: withOwnError('btoa'),
  constants: { MAX_LENGTH, MAX_STRING_LENGTH },
  kMaxLength: MAX_LENGTH,
  kStringMaxLength: MAX_STRING_LENGTH,
  isAscii: (/** @type {unknown} */ input) => inputBytes(input).every((byte) => byte < 0x80),
  isUtf8: (/** @type {unknown} */ input) => native.isUtf8(inputBytes(input)),
  transcode,
};
withLazy(bufferModule, 'node/web/blob.js', 'Blob File');
withMissing(bufferModule, 'buffer', 'resolveObjectURL');
