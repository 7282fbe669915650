// Structural equality, strict and loose, as `assert` defines them.

import { native } from '../native.js';
import { bytesOf } from './encodings.js';
import { COMPARED, isError, isTypedArray, types, unbox } from './types.js';

const { propertyIsEnumerable, toString } = Object.prototype;

/** @param {unknown} value */
const isObject = (value) => typeof value === 'object' && value !== null;

/** @type {(a: any, b: any) => boolean} */
export const isLooselyEqual = (a, b) => a == b || Object.is(a, b); // eslint-disable-line eqeqeq

/** @type {(a: any, b: any, equal: (a: any, b: any) => boolean) => boolean} */
const haveEqualItems = (a, b, equal) => {
  if (a.length !== b.length) return false;
  for (let i = 0; i < a.length; i++) if (!equal(a[i], b[i])) return false;
  return true;
};

class Comparison {
  #isStrict;
  /**
   * Pairs being compared further up. A cycle back to one adds no difference.
   * @type {Map<object, Set<object>>}
   */
  #open = new Map();

  /** @param {boolean} isStrict */
  constructor(isStrict) {
    this.#isStrict = isStrict;
  }

  /** @type {(a: any, b: any) => boolean} */
  equal = (a, b) => {
    if (Object.is(a, b)) return true;
    if (!isObject(a) || !isObject(b)) {
      return !this.#isStrict && !isObject(a) && !isObject(b) && isLooselyEqual(a, b);
    }
    if (this.#isStrict && Object.getPrototypeOf(a) !== Object.getPrototypeOf(b)) return false;
    if (toString.call(a) !== toString.call(b)) return false;
    const partners = this.#open.get(a) ?? new Set();
    if (partners.has(b)) return true;
    this.#open.set(a, partners.add(b));
    const result = this.#equalContents(a, b) && this.#equalProperties(a, b);
    partners.delete(b);
    if (partners.size === 0) this.#open.delete(a);
    return result;
  };

  /**
   * What an object holds apart from its properties.
   * @param {any} a
   * @param {any} b
   */
  #equalContents(a, b) {
    if (Array.isArray(a)) return a.length === b.length;
    if (isError(a)) {
      return ['name', 'message', 'cause', 'errors'].every((key) => this.equal(a[key], b[key]));
    }
    const kind = native.className(a);
    if (kind === 'Proxy') return true;
    if (kind === 'Object') return !(COMPARED in a) || this.equal(a[COMPARED](), b[COMPARED]?.());
    if (kind !== native.className(b)) return false;
    if (kind === 'Map' || kind === 'Set') return this.#equalCollections(a, b, kind === 'Map');
    if (kind === 'RegExp') return String(a) === String(b) && a.lastIndex === b.lastIndex;
    if (kind === 'Date' || types.isBoxedPrimitive(a)) return Object.is(unbox(a), unbox(b));
    if (isTypedArray(a))
      return haveEqualItems(a, b, this.#isStrict ? Object.is : (x, y) => x === y);
    const bytes = bytesOf(a);
    return !bytes || haveEqualItems(bytes, bytesOf(b), Object.is);
  }

  /**
   * @param {any} a
   * @param {any} b
   * @param {boolean} isMap
   */
  #equalCollections(a, b, isMap) {
    if (a.size !== b.size) return false;
    /** @type {(from: any, other: any) => [unknown, unknown][]} */
    const unmatched = (from, other) =>
      [...from.entries()].filter(
        ([key, value]) => !other.has(key) || (isMap && !this.equal(value, other.get(key))),
      );
    const wanted = unmatched(a, b);
    if (wanted.length === 0) return true;
    const candidates = unmatched(b, a);
    return wanted.every(([key, value]) => {
      const index = candidates.findIndex(
        (pair) => this.equal(key, pair[0]) && (!isMap || this.equal(value, pair[1])),
      );
      return index >= 0 && candidates.splice(index, 1);
    });
  }

  /**
   * @param {any} a
   * @param {any} b
   */
  #equalProperties(a, b) {
    const keys = this.#comparedKeys(a);
    return (
      keys.length === this.#comparedKeys(b).length &&
      keys.every((key) => propertyIsEnumerable.call(b, key) && this.equal(a[key], b[key]))
    );
  }

  /** @param {object} object */
  #comparedKeys(object) {
    return (isTypedArray(object) ? native.namedKeys(object) : Reflect.ownKeys(object)).filter(
      (key) =>
        (this.#isStrict || typeof key === 'string') && propertyIsEnumerable.call(object, key),
    );
  }
}

/** @type {(a: unknown, b: unknown, isStrict: boolean) => boolean} */
export const isDeepEqual = (a, b, isStrict) => new Comparison(isStrict).equal(a, b);
