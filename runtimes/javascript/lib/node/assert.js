// `assert` and `assert/strict`.

import { invalidType, requireType, withMissing } from '../errors.js';
import { inspect } from '../inspect/inspect.js';
import { sourceLine } from '../listings.js';
import { userFrames } from '../stack.js';
import { AssertionError } from './assertion-error.js';
import { isDeepEqual, isLooselyEqual } from './deep-equal.js';
import { isError, types } from './types.js';

/** @typedef {(actual: any, expected?: any, message?: unknown) => void} Check */

/**
 * @param {unknown} message The caller's.
 * @param {{actual?: unknown, expected?: unknown, operator: string}} facts
 * @param {string} [fallback]
 * @returns {never}
 */
function raise(message, facts, fallback) {
  if (isError(message)) throw message;
  const error = new AssertionError({ ...facts, message: message ?? fallback });
  error.generatedMessage = message === undefined || message === null;
  throw error;
}

/** @type {(operator: string, holds: (a: unknown, b: unknown) => boolean) => Check} */
const comparison = (operator, holds) => (actual, expected, message) => {
  if (!holds(actual, expected)) raise(message, { actual, expected, operator });
};

/** @type {(operator: string, shouldMatch: boolean) => Check} */
const patternCheck = (operator, shouldMatch) => (actual, expected, message) => {
  if (!types.isRegExp(expected)) throw invalidType('regexp', 'an instance of RegExp', expected);
  if (typeof actual === 'string' && expected.test(actual) === shouldMatch) return;
  const verb = shouldMatch ? 'did not match' : 'was expected to not match';
  const fallback = `The input ${verb} the regular expression ${expected}. Input:\n\n${inspect(actual)}\n`;
  raise(message, { actual, expected, operator }, fallback);
};

/** The properties of an error that are being checked. */
class Comparison {}

/**
 * Why a thrown value is not the expected one, if it is not.
 * @type {(thrown: any, expected: any) => string | undefined}
 */
const mismatch = (thrown, expected) => {
  if (types.isRegExp(expected)) {
    if (expected.test(String(thrown))) return undefined;
    return `The input did not match the regular expression ${expected}. Input:\n\n${inspect(String(thrown))}\n`;
  }
  if (typeof expected === 'function') {
    if (expected.prototype && thrown instanceof expected) return undefined;
    if (expected === Error || expected.prototype instanceof Error) {
      const received = isError(thrown) ? thrown.constructor.name : inspect(thrown);
      const detail = thrown?.message ? `\n\nError message:\n\n${thrown.message}` : '';
      return `The error is expected to be an instance of "${expected.name}". Received "${received}"${detail}`;
    }
    const verdict = expected.call({}, thrown);
    if (verdict === true) return undefined;
    return `The validation function is expected to return "true". Received ${inspect(verdict)}`;
  }
  requireType(expected, 'object', 'expected');
  const keys = [...Object.keys(expected), ...(isError(expected) ? ['name', 'message'] : [])];
  const [got, wanted] = [new Comparison(), new Comparison()];
  for (const key of keys) {
    if (key in Object(thrown)) Reflect.set(got, key, thrown[key]);
    const isMatch =
      typeof thrown?.[key] === 'string' &&
      types.isRegExp(expected[key]) &&
      expected[key].test(thrown[key]);
    Reflect.set(wanted, key, isMatch ? thrown[key] : expected[key]);
  }
  if (isDeepEqual(got, wanted, true)) return undefined;
  return new AssertionError({ actual: got, expected: wanted, operator: 'deepStrictEqual' }).message;
};

/** @typedef {{thrown: any} | null} Outcome */

/** @type {(action: Function) => Outcome} */
const attempt = (action) => {
  requireType(action, 'function', 'fn');
  try {
    action();
    return null;
  } catch (thrown) {
    return { thrown };
  }
};

/** @type {(action: any) => Promise<Outcome>} */
const attemptAsync = async (action) => {
  const promise = typeof action === 'function' ? action() : action;
  if (typeof promise?.then !== 'function') {
    throw invalidType('promiseFn', 'a Promise or a function that returns one', promise);
  }
  try {
    await promise;
    return null;
  } catch (thrown) {
    return { thrown };
  }
};

/**
 * @typedef {(operator: string, noun: string, outcome: Outcome, expected: any, message: any) => void} Verdict
 */

/** @type {Verdict} */
const expectFailure = (operator, noun, outcome, expected, message) => {
  if (typeof expected === 'string') [expected, message] = [undefined, expected];
  if (!outcome) {
    const kind = expected?.name ? ` (${expected.name})` : '';
    const text = `Missing expected ${noun}${kind}${message ? `: ${message}` : '.'}`;
    raise(text, { expected, operator });
  }
  const problem = expected && mismatch(outcome.thrown, expected);
  if (problem) raise(message, { actual: outcome.thrown, expected, operator }, problem);
};

/** @type {Verdict} */
const expectSuccess = (operator, noun, outcome, expected, message) => {
  if (!outcome) return;
  if (typeof expected === 'string') [expected, message] = [undefined, expected];
  if (expected && mismatch(outcome.thrown, expected)) throw outcome.thrown;
  const heading = `Got unwanted ${noun}${message ? `: ${message}` : '.'}`;
  const text = `${heading}\nActual message: "${outcome.thrown?.message}"`;
  raise(text, { actual: outcome.thrown, expected, operator });
};

/** The caller's call, if it ends on the line where it starts. */
function quoteCall() {
  const [frame] = userFrames(new Error().stack);
  const line = (frame && sourceLine(frame.file, frame.line)) ?? '';
  const starts = [...line.matchAll(/[\w$.]*\b(?:assert|ok|strict)\(/g)];
  const start = starts.findLast(({ index }) => index < frame.column)?.index;
  let depth = 0;
  for (const { 0: token, index } of line.matchAll(/(['"`])(?:\\.|(?!\1).)*\1|[()]/g)) {
    if (start === undefined || index < start) continue;
    depth += Number(token === '(') - Number(token === ')');
    if (depth === 0) return `:\n\n  ${line.slice(start, index + 1)}\n`;
  }
  return '';
}

/** @type {Check} */
const ok = (actual, message) => {
  if (actual) return;
  raise(
    message,
    { actual, expected: true, operator: '==' },
    `The expression evaluated to a falsy value${quoteCall()}`,
  );
};

/** @type {Record<string, Check>} */
const checks = {
  ok,
  equal: comparison('==', isLooselyEqual),
  notEqual: comparison('!=', (a, b) => !isLooselyEqual(a, b)),
  strictEqual: comparison('strictEqual', Object.is),
  notStrictEqual: comparison('notStrictEqual', (a, b) => !Object.is(a, b)),
  deepEqual: comparison('deepEqual', (a, b) => isDeepEqual(a, b, false)),
  notDeepEqual: comparison('notDeepEqual', (a, b) => !isDeepEqual(a, b, false)),
  deepStrictEqual: comparison('deepStrictEqual', (a, b) => isDeepEqual(a, b, true)),
  notDeepStrictEqual: comparison('notDeepStrictEqual', (a, b) => !isDeepEqual(a, b, true)),
  match: patternCheck('match', true),
  doesNotMatch: patternCheck('doesNotMatch', false),
  throws: (action, expected, message) =>
    expectFailure('throws', 'exception', attempt(action), expected, message),
  doesNotThrow: (action, expected, message) =>
    expectSuccess('doesNotThrow', 'exception', attempt(action), expected, message),
  rejects: async (action, expected, message) =>
    expectFailure('rejects', 'rejection', await attemptAsync(action), expected, message),
  doesNotReject: async (action, expected, message) =>
    expectSuccess('doesNotReject', 'rejection', await attemptAsync(action), expected, message),
  fail: (message) => raise(message, { operator: 'fail' }, 'Failed'),
  ifError(actual) {
    if (actual === null || actual === undefined) return;
    const text = `ifError got unwanted exception: ${actual.message ?? inspect(actual)}`;
    raise(text, { actual, expected: null, operator: 'ifError' });
  },
};

export const strictAssert = Object.assign(ok.bind(null), checks, {
  AssertionError,
  equal: checks.strictEqual,
  notEqual: checks.notStrictEqual,
  deepEqual: checks.deepStrictEqual,
  notDeepEqual: checks.notDeepStrictEqual,
});
Object.assign(strictAssert, { strict: strictAssert });

export const assert = Object.assign(ok.bind(null), checks, {
  AssertionError,
  strict: strictAssert,
});
for (const each of [assert, strictAssert]) withMissing(each, 'assert', 'CallTracker');
