// `util.format`: what `console.log` makes of its arguments.

import { inspect } from './inspect.js';
import { formatNumeric } from './primitives.js';

/**
 * Whether the cell, and not the engine, defined how the object becomes a string.
 * @param {any} object
 */
function hasCustomString(object) {
  const method = object[Symbol.toPrimitive] ?? object.toString;
  return typeof method === 'function' && !/\[native code\]/.test(String(method));
}

/** @param {unknown} value */
function toJson(value) {
  try {
    return String(JSON.stringify(value));
  } catch (error) {
    if (error instanceof TypeError && /circular/i.test(error.message)) return '[Circular]';
    throw error;
  }
}

/** @type {(value: any, convert: (value: any) => number) => string} */
const asNumber = (value, convert) =>
  typeof value === 'symbol' ? 'NaN' : formatNumeric(convert(value));

/** @type {Record<string, (value: any, options?: object) => string>} */
const DIRECTIVES = {
  s(value, options) {
    if (typeof value === 'number' || typeof value === 'bigint') return formatNumeric(value);
    if (typeof value !== 'object' || value === null || hasCustomString(value)) return String(value);
    return inspect(value, { ...options, depth: 0, colors: false, compact: 3 });
  },
  d: (value) => (typeof value === 'bigint' ? formatNumeric(value) : asNumber(value, Number)),
  i: (value) => (typeof value === 'bigint' ? formatNumeric(value) : asNumber(value, parseInt)),
  f: (value) => asNumber(value, parseFloat),
  j: toJson,
  o: (value, options) =>
    inspect(value, { ...options, showHidden: true, showProxy: true, depth: 4 }),
  O: (value, options) => inspect(value, options),
  c: () => '',
};

/**
 * @param {object | undefined} options
 * @param {unknown[]} values
 */
export function formatWithOptions(options, ...values) {
  const [first] = values;
  const parts = [];
  let used = 0;
  if (typeof first === 'string') {
    if (values.length === 1) return first;
    used = 1;
    parts.push(
      first.replace(/%([sdifjoOc%])/g, (directive, letter) => {
        if (letter === '%') return '%';
        return used < values.length ? DIRECTIVES[letter](values[used++], options) : directive;
      }),
    );
  }
  for (const value of values.slice(used)) {
    parts.push(typeof value === 'string' ? value : inspect(value, options));
  }
  return parts.join(' ');
}

/** @param {unknown[]} values */
export const format = (...values) => formatWithOptions(undefined, ...values);
