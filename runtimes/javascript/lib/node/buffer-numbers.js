// Buffer's methods for reading and writing numbers.

import { codedError, outOfRange, requireInteger } from '../errors.js';

/** @type {(bytes: Uint8Array, offset: number, size: number) => DataView} */
const viewAt = (bytes, offset, size) => {
  if (bytes.length < size) {
    const message = 'Attempt to access memory outside buffer bounds';
    throw codedError(RangeError, 'ERR_BUFFER_OUT_OF_BOUNDS', message);
  }
  requireInteger(offset, 'offset', 0, bytes.length - size);
  return new DataView(bytes.buffer, bytes.byteOffset + offset, size);
};

/** @type {(value: number | bigint, size: number, isSigned: boolean) => void} */
const requireFits = (value, size, isSigned) => {
  const span = 1n << BigInt(size * 8);
  const [lowest, highest] = isSigned ? [-span / 2n, span / 2n - 1n] : [0n, span - 1n];
  if (value < lowest || value > highest) {
    throw outOfRange('value', `>= ${lowest} and <= ${highest}`, value);
  }
};

/**
 * Node's name for each type, DataView's name for it, and its size.
 * @type {[string, string, number][]}
 */
const FIXED_SIZE_TYPES = [
  ['Int8', 'Int8', 1],
  ['UInt8', 'Uint8', 1],
  ['Int16', 'Int16', 2],
  ['UInt16', 'Uint16', 2],
  ['Int32', 'Int32', 4],
  ['UInt32', 'Uint32', 4],
  ['BigInt64', 'BigInt64', 8],
  ['BigUInt64', 'BigUint64', 8],
  ['Float', 'Float32', 4],
  ['Double', 'Float64', 8],
];

/** @type {Record<string, (this: Uint8Array, ...args: any[]) => number | bigint>} */
export const numberMethods = {};

for (const [type, viewType, size] of FIXED_SIZE_TYPES) {
  const get = Reflect.get(DataView.prototype, `get${viewType}`);
  const set = Reflect.get(DataView.prototype, `set${viewType}`);
  for (const order of size === 1 ? [''] : ['BE', 'LE']) {
    numberMethods[`read${type}${order}`] = function (offset = 0) {
      return get.call(viewAt(this, offset, size), 0, order === 'LE');
    };
    numberMethods[`write${type}${order}`] = function (value, offset = 0) {
      if (type.includes('Int')) requireFits(value, size, !type.includes('UInt'));
      set.call(viewAt(this, offset, size), 0, value, order === 'LE');
      return offset + size;
    };
  }
}

for (const type of ['Int', 'UInt']) {
  for (const order of ['BE', 'LE']) {
    /** @type {(significance: number, size: number) => number} */
    const place = (significance, size) => (order === 'LE' ? significance : size - 1 - significance);
    numberMethods[`read${type}${order}`] = function (offset, size) {
      const view = viewAt(this, offset, requireInteger(size, 'byteLength', 1, 6));
      let value = 0;
      for (let i = 0; i < size; i++) value += view.getUint8(place(i, size)) * 256 ** i;
      return type === 'Int' && value >= 256 ** size / 2 ? value - 256 ** size : value;
    };
    numberMethods[`write${type}${order}`] = function (value, offset, size) {
      const view = viewAt(this, offset, requireInteger(size, 'byteLength', 1, 6));
      requireFits(value, size, type === 'Int');
      for (let i = 0; i < size; i++) view.setUint8(place(i, size), Math.floor(value / 256 ** i));
      return offset + size;
    };
  }
}

for (const [name, method] of Object.entries(numberMethods)) {
  numberMethods[name.replace('UInt', 'Uint')] = method;
}
