// Random bytes, integers and UUIDs, from the host's generator.

import { invalidType, outOfRange, requireInteger } from '../../errors.js';
import { native } from '../../native.js';
import { asBuffer } from '../buffer.js';
import { DOMException } from '../web/dom-exception.js';
import { bytesOf, decode } from '../encodings.js';
import { isTypedArray } from '../types.js';

const MAX_RANGE = 2 ** 48 - 1;
const MAX_RANDOM_VALUES = 65536;

/** @param {number} size */
export function randomBytes(size) {
  const bytes = new Uint8Array(requireInteger(size, 'size', 0, 2 ** 31 - 1));
  native.fillRandom(bytes);
  return asBuffer(bytes);
}

/** @type {(buffer: any, offset?: number, size?: number) => unknown} */
export const randomFillSync = (buffer, offset = 0, size) => {
  const bytes = bytesOf(buffer);
  if (!bytes) throw invalidType('buf', 'an instance of ArrayBuffer or ArrayBufferView', buffer);
  const unit = buffer.BYTES_PER_ELEMENT ?? 1;
  const count = bytes.length / unit;
  requireInteger(offset, 'offset', 0, count);
  const end = offset + requireInteger(size ?? count - offset, 'size', 0, count - offset);
  native.fillRandom(bytes.subarray(offset * unit, end * unit));
  return buffer;
};

/** @param {number[]} bounds The least, which may be left out, and one more than the greatest. */
export function randomInt(...bounds) {
  const [min, max] = bounds[1] === undefined ? [0, bounds[0]] : bounds;
  if (!Number.isSafeInteger(min)) throw invalidType('min', 'a safe integer', min);
  if (!Number.isSafeInteger(max)) throw invalidType('max', 'a safe integer', max);
  if (max <= min) throw outOfRange('max', `greater than the value of "min" (${min})`, max);
  const range = max - min;
  if (range > MAX_RANGE) throw outOfRange('max - min', `<= ${MAX_RANGE}`, range);
  const bytes = new Uint8Array(6);
  for (;;) {
    native.fillRandom(bytes);
    const drawn = bytes.reduce((sum, byte) => sum * 256 + byte);
    // The last, partial round of the range would favour small numbers.
    if (drawn < MAX_RANGE - (MAX_RANGE % range)) return min + (drawn % range);
  }
}

export function randomUUID() {
  const bytes = new Uint8Array(16);
  native.fillRandom(bytes);
  bytes[6] = (bytes[6] & 0x0f) | 0x40;
  bytes[8] = (bytes[8] & 0x3f) | 0x80;
  const hex = decode(bytes, 'hex');
  return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-${hex.slice(12, 16)}-${hex.slice(16, 20)}-${hex.slice(20)}`;
}

/** @param {any} array */
export function getRandomValues(array) {
  if (!isTypedArray(array) || native.className(array)?.startsWith('Float')) {
    const message = 'The data argument must be an integer-type TypedArray';
    throw new DOMException(message, 'TypeMismatchError');
  }
  if (array.byteLength > MAX_RANDOM_VALUES) {
    throw new DOMException('The requested length exceeds 65,536 bytes', 'QuotaExceededError');
  }
  return randomFillSync(array);
}
