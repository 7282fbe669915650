// Errors with Node's codes, and errors for what this runtime lacks.

import { inspect } from './inspect/inspect.js';

/**
 * @param {new (message: string) => Error} Kind
 * @param {string} code
 * @param {string} message
 */
export function codedError(Kind, code, message) {
  return Object.assign(new Kind(message), { code });
}

/** @param {any} value */
function describeReceived(value) {
  if (value === null || value === undefined) return String(value);
  if (typeof value === 'function') return `function ${value.name}`;
  if (typeof value !== 'object') return `type ${typeof value} (${inspect(value)})`;
  const name = value.constructor?.name;
  return name ? `an instance of ${name}` : inspect(value, { depth: -1 });
}

/**
 * @param {string} name
 * @param {string} expected Completes "must be".
 * @param {unknown} value
 */
export function invalidType(name, expected, value) {
  const message = `The "${name}" argument must be ${expected}. Received ${describeReceived(value)}`;
  return codedError(TypeError, 'ERR_INVALID_ARG_TYPE', message);
}

/** @type {(name: string, value: unknown) => Error} */
export const invalidValue = (name, value) =>
  codedError(
    TypeError,
    'ERR_INVALID_ARG_VALUE',
    `The argument '${name}' is invalid. Received ${inspect(value)}`,
  );

/** @type {(name: string, range: string, value: unknown) => Error} */
export const outOfRange = (name, range, value) =>
  codedError(
    RangeError,
    'ERR_OUT_OF_RANGE',
    `The value of "${name}" is out of range. It must be ${range}. Received ${inspect(value)}`,
  );

/** @type {(value: unknown, type: string, name: string) => void} */
export const requireType = (value, type, name) => {
  if (typeof value !== type) throw invalidType(name, `of type ${type}`, value);
};

/** @type {(value: any, name: string, lowest?: number, highest?: number) => number} */
export const requireInteger = (value, name, lowest = 0, highest = Number.MAX_SAFE_INTEGER) => {
  requireType(value, 'number', name);
  if (!Number.isInteger(value)) throw outOfRange(name, 'an integer', value);
  if (value < lowest || value > highest) {
    throw outOfRange(name, `>= ${lowest} and <= ${highest}`, value);
  }
  return value;
};

/** @type {(what: string, advice?: string) => Error} */
export const unavailable = (what, advice) =>
  codedError(
    Error,
    'ERR_FEATURE_UNAVAILABLE_ON_PLATFORM',
    `${what} is not available in this sandbox${advice ? `. ${advice}` : ''}`,
  );

/** @type {(where: string, options: any, names: string[]) => void} */
export const refuseOptions = (where, options, names) => {
  const given = names.find((name) => options?.[name]);
  if (given) throw unavailable(`The "${given}" option of ${where}`);
};

/**
 * Adds functions that fail by name, where the engine would only say "not a function".
 * @template {object} T
 * @param {T} object
 * @param {string} label
 * @param {string} names Separated by white space.
 */
export function withMissing(object, label, names) {
  for (const name of names.trim().split(/\s+/)) {
    const value = function () {
      throw unavailable(`${label}.${name}`);
    };
    Object.defineProperty(object, name, { value, writable: true, configurable: true });
  }
  return object;
}
