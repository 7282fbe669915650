// The text encodings that `Buffer` and `fs` accept.

import { codedError } from '../errors.js';
import { native } from '../native.js';
import { types } from './types.js';

// The engine has the standard base64 and hex methods, which the type library does not know yet.
const Bytes = /** @type {any} */ (Uint8Array);
const { toBase64, toHex } = Bytes.prototype;

const UNITS_PER_CALL = 8192;

/** @param {Uint16Array} units */
function fromCodeUnits(units) {
  let text = '';
  for (let start = 0; start < units.length; start += UNITS_PER_CALL) {
    text += Reflect.apply(String.fromCharCode, null, units.subarray(start, start + UNITS_PER_CALL));
  }
  return text;
}

/** @param {string} text */
const fromLatin1 = (text) => new Uint8Array(new Uint16Array(native.encodeUtf16(text).buffer));

/** @param {Uint8Array} bytes */
const toAscii = (bytes) =>
  native
    .decodeLatin1(bytes)
    .replace(/[\x80-\xff]/g, (it) => String.fromCharCode(it.charCodeAt(0) & 0x7f));

/**
 * Takes either alphabet and skips anything else, as Node does.
 * @param {string} text
 */
function fromBase64(text) {
  try {
    return Bytes.fromBase64(text);
  } catch {
    // Untidy text takes the slow way.
  }
  const digits = text
    .split('=', 1)[0]
    .replaceAll('-', '+')
    .replaceAll('_', '/')
    .replace(/[^\w+/]/g, '');
  return Bytes.fromBase64(digits.length % 4 === 1 ? digits.slice(0, -1) : digits);
}

/**
 * Stops at the first pair that is not hexadecimal.
 * @param {string} text
 */
function fromHex(text) {
  const fault = text.search(/[^\da-f]/i);
  return Bytes.fromHex(text.slice(0, (fault < 0 ? text.length : fault) & ~1));
}

/**
 * @typedef {{encode: (text: string) => Uint8Array, decode: (bytes: Uint8Array) => string}} Codec
 */

/** @type {Codec} */
const utf8 = { encode: native.encodeUtf8, decode: native.decodeUtf8 };
/** @type {Codec} */
const latin1 = { encode: fromLatin1, decode: native.decodeLatin1 };
/** @type {Codec} */
const utf16 = {
  encode: native.encodeUtf16,
  decode: (bytes) =>
    fromCodeUnits(new Uint16Array(new Uint8Array(bytes).buffer, 0, bytes.length >> 1)),
};

/** @type {Record<string, Codec>} */
const CODECS = {
  utf8,
  'utf-8': utf8,
  latin1,
  binary: latin1,
  utf16le: utf16,
  'utf-16le': utf16,
  ucs2: utf16,
  'ucs-2': utf16,
  ascii: { encode: fromLatin1, decode: toAscii },
  hex: { encode: fromHex, decode: (bytes) => toHex.call(bytes) },
  base64: { encode: fromBase64, decode: (bytes) => toBase64.call(bytes) },
  base64url: {
    encode: fromBase64,
    decode: (bytes) => toBase64.call(bytes, { alphabet: 'base64url', omitPadding: true }),
  },
};

/** @param {unknown} name */
export const isEncoding = (name) =>
  typeof name === 'string' && Object.hasOwn(CODECS, name.toLowerCase());

/** @param {string | null} [name] */
export function codecFor(name) {
  if (!name) return utf8;
  if (isEncoding(name)) return CODECS[name.toLowerCase()];
  throw codedError(TypeError, 'ERR_UNKNOWN_ENCODING', `Unknown encoding: ${name}`);
}

/** @type {(text: string, encoding?: string | null) => Uint8Array} */
export const encode = (text, encoding) => codecFor(encoding).encode(text);

/** @type {(bytes: Uint8Array, encoding?: string | null) => string} */
export const decode = (bytes, encoding) => codecFor(encoding).decode(bytes);

/**
 * A view of the bytes of an ArrayBuffer, typed array or DataView.
 * @param {any} value
 */
export function bytesOf(value) {
  if (ArrayBuffer.isView(value))
    return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  return types.isAnyArrayBuffer(value) ? new Uint8Array(value) : undefined;
}
