// `structuredClone`.

import { codedError } from '../../errors.js';
import { native } from '../../native.js';
import { isTypedArray, unbox } from '../types.js';
import { DOMException } from './dom-exception.js';

/**
 * On the prototype of a web class that can be cloned: the method that does so.
 * It is given whether the object is being transferred.
 */
export const CLONE = Symbol('clone');

export const ERRORS = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];
export const VIEWS = [
  DataView,
  Int8Array,
  Uint8Array,
  Uint8ClampedArray,
  Int16Array,
  Uint16Array,
  Int32Array,
  Uint32Array,
  Float16Array,
  Float32Array,
  Float64Array,
  BigInt64Array,
  BigUint64Array,
];

/** @param {string} message */
const cloneError = (message) => new DOMException(message, 'DataCloneError');

/** @type {(value: any) => Error} */
const uncloneable = (value) => {
  const isPrintable = typeof value === 'function' || typeof value === 'symbol';
  const kind = native.className(value)?.replace('Proxy', 'Object');
  return cloneError(`${isPrintable ? String(value) : `#<${kind}>`} could not be cloned.`);
};

/** @type {(object: object, key: string, value: unknown, enumerable: boolean) => void} */
const define = (object, key, value, enumerable) => {
  Object.defineProperty(object, key, { value, enumerable, writable: true, configurable: true });
};

class Cloning {
  /** @type {Map<object, any>} */
  #copies = new Map();
  #transferred;

  /** @param {unknown[]} transferred */
  constructor(transferred) {
    this.#transferred = transferred;
  }

  /**
   * An object without what it contains.
   * @type {(value: any, kind: string | undefined) => any}
   */
  #shell(value, kind) {
    switch (kind) {
      case 'Object':
      case 'Arguments':
        return value[CLONE] ? value[CLONE](this.#transferred.includes(value)) : {};
      case 'Array':
        return new Array(value.length);
      case 'Map':
        return new Map();
      case 'Set':
        return new Set();
      case 'Date':
        return new Date(unbox(value));
      case 'RegExp':
        return new RegExp(value.source, value.flags);
      case 'BigInt':
      case 'Boolean':
      case 'Number':
      case 'String':
        return Object(unbox(value));
      case 'SharedArrayBuffer':
        return value;
      case 'ArrayBuffer': {
        if (value.detached) throw cloneError('An ArrayBuffer is detached and could not be cloned.');
        const options = value.resizable ? { maxByteLength: value.maxByteLength } : undefined;
        const copy = new ArrayBuffer(value.byteLength, options);
        new Uint8Array(copy).set(new Uint8Array(value));
        return copy;
      }
      case 'Error':
        return new (ERRORS.find(({ name }) => name === value.name) ?? Error)();
    }
    /** @type {any} */
    const View = VIEWS.find(({ name }) => name === kind);
    if (!View) throw uncloneable(value);
    const length = isTypedArray(value) ? value.length : value.byteLength;
    return new View(this.clone(value.buffer), value.byteOffset, length);
  }

  /** @type {(value: any) => any} */
  clone(value) {
    if (typeof value === 'symbol' || typeof value === 'function') throw uncloneable(value);
    if (typeof value !== 'object' || value === null) return value;
    if (this.#copies.has(value)) return this.#copies.get(value);
    const kind = native.className(value);
    const copy = this.#shell(value, kind);
    this.#copies.set(value, copy);
    if (kind === 'Map') {
      for (const [key, item] of [...Map.prototype.entries.call(value)]) {
        copy.set(this.clone(key), this.clone(item));
      }
    } else if (kind === 'Set') {
      for (const item of [...Set.prototype.values.call(value)]) copy.add(this.clone(item));
    } else if (kind === 'Error') {
      define(copy, 'stack', value.stack, false);
      for (const key of ['message', 'cause']) {
        if (Object.hasOwn(value, key)) define(copy, key, this.clone(value[key]), false);
      }
    } else if (kind === 'Array' || kind === 'Arguments' || (kind === 'Object' && !value[CLONE])) {
      for (const key of Object.keys(value)) {
        if (key === '__proto__') define(copy, key, this.clone(value[key]), true);
        else copy[key] = this.clone(value[key]);
      }
    }
    return copy;
  }
}

/** @type {(value: unknown, options?: {transfer?: Iterable<any>}) => any} */
export const structuredClone = function structuredClone(value, options) {
  if (arguments.length === 0) {
    throw codedError(TypeError, 'ERR_MISSING_ARGS', 'The "value" argument must be specified');
  }
  const transferred = [...(options?.transfer ?? [])];
  const buffers = transferred.filter((it) => !it?.[CLONE]);
  if (buffers.some((it) => native.className(it) !== 'ArrayBuffer')) {
    const message = 'Found invalid object in transferList';
    throw codedError(TypeError, 'ERR_INVALID_TRANSFER_OBJECT', message);
  }
  const copy = new Cloning(transferred).clone(value);
  for (const buffer of buffers) buffer.transfer(0);
  return copy;
};
