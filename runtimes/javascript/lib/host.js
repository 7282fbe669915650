// Messages to the host, and the two output streams.

import { CURRENT_POSITION, Errno, native } from './native.js';

/**
 * @typedef {object} Cell
 * @property {string} code
 * @property {boolean} is_typescript
 * @property {string | null} script
 * @property {string[]} args
 * @property {[string, string][] | null} fresh
 * @property {{reseed: boolean, environment: [string, string][]} | null} copied
 * @property {boolean} last
 * @property {number} timeout
 * @property {[string, string][]} environment
 */

/** @typedef {{args: string[], environment: string[]}} Command */

/** @typedef {{name: string, message: string, traceback: string}} Failure */

const { parse, stringify } = JSON;

export const STDOUT = 1;
export const STDERR = 2;

/**
 * Written out by hand, so that a `toJSON` which a cell puts on a prototype has no say.
 * @param {unknown} value
 * @returns {string}
 */
function encode(value) {
  if (typeof value === 'string') return stringify(value.toWellFormed());
  if (typeof value !== 'object' || value === null) return stringify(value);
  if (Array.isArray(value)) return `[${value.map(encode).join(',')}]`;
  return `{${Object.entries(value)
    .map(([key, field]) => `"${key}":${encode(field)}`)
    .join(',')}}`;
}

/** @param {string | object} request */
export function ask(request) {
  const reply = parse(native.callHost(encode(request)));
  if (Object.hasOwn(reply, 'refused')) {
    throw new RangeError(`The sandbox refused a message: ${reply.refused}`);
  }
  return reply;
}

/**
 * For a request that can fail. Like the glue, it gives a failure as a negated error number.
 * @param {string | object} request
 */
export function attempt(request) {
  const reply = ask(request);
  return Object.hasOwn(reply, 'errno') ? -reply.errno : reply;
}

/**
 * Those whose listeners have yet to be called.
 * @type {number[]}
 */
export const caughtSignals = [];

export function collectSignals() {
  caughtSignals.push(...ask('take_signals').signals.numbers);
}

/**
 * Repeats a call that a signal cut short. The signal's listeners wait for the event loop.
 * @type {<T>(call: () => T) => T}
 */
export const despiteSignals = (call) => {
  for (;;) {
    const result = call();
    if (result !== Errno.EINTR) return result;
    collectSignals();
  }
};

/**
 * Returns 0, or the failure that stopped it.
 * @param {number} fd
 * @param {string | Uint8Array} data
 */
export function print(fd, data) {
  let rest = typeof data === 'string' ? native.encodeUtf8(data) : data;
  for (;;) {
    const written = native.write(fd, rest, CURRENT_POSITION);
    if (written === rest.length) return 0;
    if (written >= 0) rest = rest.subarray(written);
    else if (written === Errno.EAGAIN) despiteSignals(() => native.poll([[fd, true]], Infinity));
    else if (written === Errno.EINTR) collectSignals();
    else return written;
  }
}
