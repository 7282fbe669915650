// `Buffer`.

import {
  codedError,
  invalidType,
  invalidValue,
  outOfRange,
  requireInteger,
  requireType,
} from '../errors.js';
import { hexBytes } from '../inspect/shapes.js';
import { native } from '../native.js';
import { numberMethods } from './buffer-numbers.js';
import { bytesOf, codecFor, decode, encode, isEncoding } from './encodings.js';
import { types } from './types.js';

export const MAX_LENGTH = 2 ** 31 - 1;
export const INSPECT_MAX_BYTES = 50;
const { fill } = Uint8Array.prototype;

/**
 * A function and not a class, so that older code can call it without `new`.
 * @type {any}
 */
export const Buffer = function Buffer(/** @type {any} */ value, /** @type {any[]} */ ...rest) {
  return typeof value === 'number' ? alloc(value) : from(value, ...rest);
};

/** @type {(...args: any[]) => Uint8Array} */
const create = (...args) => Reflect.construct(Uint8Array, args, Buffer);

/**
 * A Buffer that shares the given bytes.
 * @param {Uint8Array} bytes
 */
export const asBuffer = (bytes) => create(bytes.buffer, bytes.byteOffset, bytes.length);

/** @type {(value: unknown, name: string) => Uint8Array} */
export const requireBytes = (value, name) => {
  if (value instanceof Uint8Array) return value;
  throw invalidType(name, 'an instance of Buffer or Uint8Array', value);
};

/** @type {(value: any, ...rest: any[]) => Uint8Array} */
const from = (value, ...rest) => {
  if (typeof value === 'string') {
    return asBuffer(encode(value, typeof rest[0] === 'string' ? rest[0] : null));
  }
  if (types.isAnyArrayBuffer(value)) return create(value, ...rest);
  if (typeof value === 'object' && value !== null) {
    if (types.isStringObject(value)) return from(String(value), ...rest);
    if (typeof value.length === 'number') return create(value);
    const primitive = value[Symbol.toPrimitive]?.('string');
    if (typeof primitive === 'string') return from(primitive, ...rest);
    if (value.type === 'Buffer' && Array.isArray(value.data)) return create(value.data);
  }
  const expected =
    'of type string or an instance of Buffer, ArrayBuffer, or Array or an Array-like Object';
  const error = invalidType('first', expected, value);
  throw Object.assign(error, { message: error.message.replace('"first"', 'first') });
};

/** @type {(size: number, filler?: unknown, encoding?: string) => Uint8Array} */
const alloc = (size, filler, encoding) => {
  requireType(size, 'number', 'size');
  if (!(size >= 0 && size <= MAX_LENGTH))
    throw outOfRange('size', `>= 0 && <= ${MAX_LENGTH}`, size);
  const buffer = create(size);
  return filler === undefined
    ? buffer
    : methods.fill.call(buffer, filler, 0, buffer.length, encoding);
};

/** @type {(a: Uint8Array, b: Uint8Array) => number} */
const compare = (a, b) => native.compareBytes(requireBytes(a, 'buf1'), requireBytes(b, 'buf2'));

/** @type {(list: Uint8Array[], length?: number) => Uint8Array} */
export const concat = (list, length) => {
  if (!Array.isArray(list)) throw invalidType('list', 'an instance of Array', list);
  list.forEach((part, i) => requireBytes(part, `list[${i}]`));
  const joined = alloc(length ?? list.reduce((sum, part) => sum + part.length, 0));
  let used = 0;
  for (const part of list) {
    const room = joined.length - used;
    joined.set(part.length > room ? part.subarray(0, room) : part, used);
    used += Math.min(part.length, room);
  }
  return joined;
};

/**
 * @type {(bytes: Uint8Array, step: 1 | -1, value: any, start: any, encoding?: string) => number}
 */
const search = (bytes, step, value, start, encoding) => {
  if (typeof start === 'string') [start, encoding] = [undefined, start];
  if (typeof value === 'number') value = Uint8Array.of(value);
  const needle = typeof value === 'string' ? encode(value, encoding) : requireBytes(value, 'value');
  const last = bytes.length - needle.length;
  let at = Math.trunc(start);
  if (Number.isNaN(at)) at = step > 0 ? 0 : last;
  else if (at < 0) at += bytes.length;
  if (needle.length === 0) return Math.max(0, Math.min(at, last));
  if (step > 0) return at > last ? -1 : native.findBytes(bytes, needle, Math.max(at, 0));
  for (at = Math.min(at, last); at >= 0; at--) {
    let matched = 0;
    while (matched < needle.length && bytes[at + matched] === needle[matched]) matched++;
    if (matched === needle.length) return at;
  }
  return -1;
};

/** @type {(index: number, length: number) => number} */
const clampIndex = (index, length) => {
  const whole = Math.trunc(index) || 0;
  return whole < 0 ? Math.max(length + whole, 0) : Math.min(whole, length);
};

/** @type {(bytes: Uint8Array, size: number) => Uint8Array} */
const swap = (bytes, size) => {
  if (bytes.length % size !== 0) {
    const message = `Buffer size must be a multiple of ${size * 8}-bits`;
    throw codedError(RangeError, 'ERR_INVALID_BUFFER_SIZE', message);
  }
  for (let at = 0; at < bytes.length; at += size) bytes.subarray(at, at + size).reverse();
  return bytes;
};

/**
 * @type {Record<string | symbol, (this: Uint8Array, ...args: any[]) => any> & ThisType<Uint8Array>}
 */
const methods = {
  /** @param {string} [encoding] */
  toString(encoding, start = 0, end = MAX_LENGTH) {
    return decode(methods.subarray.call(this, Math.max(start, 0), Math.max(end, 0)), encoding);
  },
  toJSON() {
    return { type: 'Buffer', data: Array.from(this) };
  },
  [Symbol.for('nodejs.util.inspect.custom')]() {
    return `<Buffer ${hexBytes(this, INSPECT_MAX_BYTES)}>`;
  },
  // The inherited one would go through `Buffer` and all its checks.
  subarray(start, end) {
    const [from, to] = [
      clampIndex(start ?? 0, this.length),
      clampIndex(end ?? MAX_LENGTH, this.length),
    ];
    return create(this.buffer, this.byteOffset + from, Math.max(to - from, 0));
  },
  slice(start, end) {
    return methods.subarray.call(this, start, end);
  },
  equals(other) {
    return this.length === requireBytes(other, 'otherBuffer').length && compare(this, other) === 0;
  },
  compare(target, targetStart, targetEnd, start, end) {
    const other = requireBytes(target, 'target').subarray(targetStart, targetEnd);
    return compare(this.subarray(start, end), other);
  },
  copy(target, targetStart = 0, start = 0, end = MAX_LENGTH) {
    [targetStart, start, end] = [targetStart, start, end].map(
      (it) => Math.floor(Math.min(it, MAX_LENGTH)) || 0,
    );
    const room = requireBytes(target, 'target').length - requireInteger(targetStart, 'targetStart');
    if (room <= 0) return 0;
    requireInteger(start, 'sourceStart');
    const part = this.subarray(start, Math.min(requireInteger(end, 'sourceEnd'), start + room));
    target.set(part, targetStart);
    return part.length;
  },
  write(text, ...rest) {
    requireType(text, 'string', 'string');
    const encoding = typeof rest.at(-1) === 'string' ? rest.pop() : undefined;
    const [offset = 0, limit = this.length] = rest;
    const room = this.length - requireInteger(offset, 'offset', 0, this.length);
    const bytes = encode(text, encoding);
    let count = Math.min(bytes.length, room, requireInteger(limit, 'length', 0, this.length));
    // Only whole characters are written.
    if (codecFor(encoding) === codecFor('utf8')) while ((bytes[count] & 0xc0) === 0x80) count--;
    if (codecFor(encoding) === codecFor('utf16le')) count &= ~1;
    this.set(bytes.subarray(0, count), offset);
    return count;
  },
  fill(value, ...rest) {
    const encoding = typeof rest.at(-1) === 'string' ? rest.pop() : undefined;
    const [start = 0, end = this.length] = rest;
    requireInteger(start, 'offset');
    requireInteger(end, 'end', 0, this.length);
    const pattern = value && typeof value === 'string' ? encode(value, encoding) : bytesOf(value);
    if (!pattern) return fill.call(this, value, start, end);
    if (pattern.length === 0) throw invalidValue('value', value);
    for (let at = start; at < end; at++) this[at] = pattern[(at - start) % pattern.length];
    return this;
  },
  indexOf(value, start, encoding) {
    return search(this, 1, value, start, encoding);
  },
  lastIndexOf(value, start, encoding) {
    return search(this, -1, value, start, encoding);
  },
  includes(value, start, encoding) {
    return search(this, 1, value, start, encoding) >= 0;
  },
  swap16() {
    return swap(this, 2);
  },
  swap32() {
    return swap(this, 4);
  },
  swap64() {
    return swap(this, 8);
  },
};

/** @type {(value: unknown, encoding?: string) => number} */
const byteLength = (value, encoding) => {
  const bytes = typeof value === 'string' ? encode(value, encoding) : bytesOf(value);
  if (bytes) return bytes.length;
  throw invalidType('string', 'of type string or an instance of Buffer or ArrayBuffer', value);
};

Object.setPrototypeOf(Buffer, Uint8Array);
Object.setPrototypeOf(Buffer.prototype, Uint8Array.prototype);
Object.assign(Buffer.prototype, methods, numberMethods, { toLocaleString: methods.toString });
Object.assign(Buffer, {
  alloc,
  allocUnsafe: (/** @type {number} */ size) => alloc(size),
  allocUnsafeSlow: (/** @type {number} */ size) => alloc(size),
  byteLength,
  compare,
  concat,
  /** @type {(view: any, offset?: number, length?: number) => Uint8Array} */
  copyBytesFrom: (view, offset = 0, length = Infinity) =>
    create(view.slice(offset, offset + length).buffer),
  from,
  isBuffer: (/** @type {unknown} */ value) => value instanceof Buffer,
  isEncoding,
  of: (/** @type {number[]} */ ...bytes) => create(bytes),
  poolSize: 8192,
});
