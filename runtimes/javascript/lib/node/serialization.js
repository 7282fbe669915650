// A structured clone as JSON: a list of objects, which refer to each other by position.

import { unavailable } from '../errors.js';
import { native } from '../native.js';
import { asBuffer, Buffer } from './buffer.js';
import { decode, encode } from './encodings.js';
import { unbox } from './types.js';
import { CLONE, ERRORS, structuredClone, VIEWS } from './web/clone.js';

/** @param {unknown} root */
export function serialize(root) {
  /** @type {Map<any, number>} */
  const positions = new Map();
  /** @param {any} value */
  const refer = (value) => {
    if (typeof value === 'function' || typeof value === 'symbol') structuredClone(value);
    if (typeof value === 'bigint' || value === undefined) return [typeof value, String(value)];
    if (typeof value === 'number' && (!Number.isFinite(value) || Object.is(value, -0))) {
      return ['number', value === 0 ? '-0' : String(value)];
    }
    if (typeof value !== 'object' || value === null) return value;
    if (!positions.has(value)) positions.set(value, positions.size);
    return ['object', positions.get(value)];
  };
  /** @type {(value: any) => [kind: string, detail?: unknown, pairs?: any[][]]} */
  const describe = (value) => {
    const kind = native.className(value) ?? '';
    if (value[CLONE] || kind === 'SharedArrayBuffer')
      throw unavailable(`Sending a ${value.constructor.name} to another thread`);
    if (ArrayBuffer.isView(value) || kind === 'ArrayBuffer') {
      if (native.className(value.buffer) === 'SharedArrayBuffer') describe(value.buffer);
      const bytes = new Uint8Array(value.buffer ?? value, value.byteOffset, value.byteLength);
      return [value instanceof Buffer ? 'Buffer' : kind, decode(bytes, 'base64')];
    }
    if (kind === 'Array' || kind === 'Object')
      return [kind, kind === 'Array' && value.length, Object.entries(value)];
    if (kind === 'Map' || kind === 'Set') return [kind, null, [...value.entries()]];
    if (kind === 'Error')
      return [kind, [value.name, value.message, value.stack], Object.entries(value)];
    if (kind === 'RegExp') return [kind, [value.source, value.flags]];
    return [kind, refer(unbox(structuredClone(value)))];
  };
  const objects = [];
  const start = refer(root);
  for (const value of positions.keys()) {
    const [kind, detail, pairs = []] = describe(value);
    objects.push([kind, detail, pairs.map((pair) => pair.map(refer))]);
  }
  return JSON.stringify([start, objects]);
}

/** @param {string} text */
export function deserialize(text) {
  /** @type {[unknown, [string, any, any[][]][]]} */
  const [start, records] = JSON.parse(text);
  /** @type {(item: any) => any} */
  const follow = (item) => {
    if (!Array.isArray(item)) return item;
    const [type, detail] = item;
    if (type === 'object') return objects[detail];
    return type === 'undefined' ? undefined : (type === 'bigint' ? BigInt : Number)(detail);
  };
  /** @type {any[]} */
  const objects = records.map(([kind, detail]) => {
    if (kind === 'Object') return {};
    if (kind === 'Array') return new Array(detail);
    if (kind === 'Map' || kind === 'Set') return kind === 'Map' ? new Map() : new Set();
    if (kind === 'RegExp') return new RegExp(detail[0], detail[1]);
    if (kind === 'Date') return new Date(follow(detail));
    if (kind === 'Error') {
      const error = new (ERRORS.find(({ name }) => name === detail[0]) ?? Error)(detail[1]);
      return Object.assign(error, { stack: detail[2] });
    }
    if (kind === 'Buffer') return asBuffer(encode(detail, 'base64'));
    /** @type {any} */
    const View = VIEWS.find(({ name }) => name === kind);
    if (!View && kind !== 'ArrayBuffer') return Object(follow(detail));
    const { buffer } = encode(detail, 'base64').slice();
    return View ? new View(buffer) : buffer;
  });
  for (const [index, [kind, , pairs]] of records.entries()) {
    const object = objects[index];
    for (const [key, value] of pairs.map((pair) => pair.map(follow))) {
      if (kind === 'Map') object.set(key, value);
      else if (kind === 'Set') object.add(key);
      else
        Object.defineProperty(object, key, {
          value,
          enumerable: true,
          writable: true,
          configurable: true,
        });
    }
  }
  return follow(start);
}
