// `util.types`: tests of what a value really is, which its prototype cannot fool.

import { native } from '../native.js';

/** On a class whose state is private: a method that gives it, for deep equality to compare. */
export const COMPARED = Symbol('compared');

/** @type {(...names: string[]) => (value: unknown) => boolean} */
const hasClass =
  (...names) =>
  (value) =>
    names.includes(native.className(value) ?? '');

/** @type {(pattern: RegExp) => (value: any) => boolean} */
const isFunctionTagged = (pattern) => (value) =>
  typeof value === 'function' && pattern.test(value[Symbol.toStringTag] ?? '');

/** @type {(tag: string) => (value: any) => boolean} */
const isTagged = (tag) => (value) => value?.[Symbol.toStringTag] === tag;

/** @type {Record<string, () => any>} */
const UNBOXERS = {
  BigInt: BigInt.prototype.valueOf,
  Boolean: Boolean.prototype.valueOf,
  Date: Date.prototype.getTime,
  Number: Number.prototype.valueOf,
  String: String.prototype.valueOf,
  Symbol: Symbol.prototype.valueOf,
};

/**
 * The primitive inside a wrapper object or a date.
 * @param {object} value
 */
export const unbox = (value) => UNBOXERS[native.className(value) ?? ''].call(value);

/** @type {(value: unknown) => boolean} */
export const isTypedArray = (value) =>
  ArrayBuffer.isView(value) && native.className(value) !== 'DataView';

/** @type {(value: unknown) => boolean} */
export const isError = (value) => native.className(value) === 'Error' || value instanceof Error;

const NAMED_AFTER_THEIR_CLASS = `ArrayBuffer BigInt64Array BigUint64Array DataView Date Float32Array
  Float64Array Int16Array Int32Array Int8Array Map Promise Proxy RegExp Set SharedArrayBuffer
  Uint16Array Uint32Array Uint8Array Uint8ClampedArray WeakMap WeakSet`.split(/\s+/);
const BOXES = ['BigInt', 'Boolean', 'Number', 'String', 'Symbol'];

/** @type {Record<string, (value: unknown) => boolean>} */
export const types = {
  ...Object.fromEntries(NAMED_AFTER_THEIR_CLASS.map((name) => [`is${name}`, hasClass(name)])),
  ...Object.fromEntries(BOXES.map((name) => [`is${name}Object`, hasClass(name)])),
  isAnyArrayBuffer: hasClass('ArrayBuffer', 'SharedArrayBuffer'),
  isArgumentsObject: hasClass('Arguments'),
  isArrayBufferView: ArrayBuffer.isView,
  isAsyncFunction: isFunctionTagged(/^Async/),
  isBoxedPrimitive: hasClass(...BOXES),
  isCryptoKey: isTagged('CryptoKey'),
  isExternal: () => false,
  isKeyObject: isTagged('KeyObject'),
  isGeneratorFunction: isFunctionTagged(/Generator/),
  isGeneratorObject: hasClass('Generator', 'AsyncGenerator'),
  isMapIterator: hasClass('Map Iterator'),
  isModuleNamespaceObject: hasClass('Module'),
  isNativeError: hasClass('Error'),
  isSetIterator: hasClass('Set Iterator'),
  isTypedArray,
};
