// Why a test failed, as plain data that can pass between processes.

import { inspect } from '../../inspect/inspect.js';
import { userFrames } from '../../stack.js';
import { isError } from '../types.js';
import { yamlField } from './yaml.js';

/**
 * @typedef {object} Failure
 * @property {string} type Node's `failureType`.
 * @property {string} shown For the spec reporter.
 * @property {string[]} fields For the TAP reporter: lines of YAML.
 */

/** @param {unknown} value */
const show = (value) => inspect(value, { breakLength: Infinity });

/**
 * A failure that the runner found, rather than one that was thrown.
 * @type {(type: string, message: string, details?: object) => Failure}
 */
export const verdict = (type, message, details = {}) => ({
  type,
  shown: show(message),
  fields: Object.entries({ ...details, error: message, code: 'ERR_TEST_FAILURE' }).flatMap(
    ([name, value]) => yamlField(name, value),
  ),
});

/** @type {(type: string, thrown: any) => Failure} */
export const thrownFailure = (type, thrown) => {
  if (!isError(thrown)) {
    const message = typeof thrown === 'string' ? thrown : show(thrown);
    return { ...verdict(type, message), shown: show(thrown) };
  }
  const frames = userFrames(thrown.stack).map(({ text }) => text.replace(/^ *at /, ''));
  const isComparison = 'expected' in thrown && 'actual' in thrown;
  const { expected, actual, operator } = thrown;
  const fields = Object.entries({
    error: thrown.message,
    code: thrown.code ?? 'ERR_TEST_FAILURE',
    name: thrown.name === 'Error' ? undefined : thrown.name,
    ...(isComparison && { expected, actual, operator }),
  }).flatMap(([name, value]) => yamlField(name, value));
  if (frames.length > 0) fields.push('stack: |-', ...frames.map((frame) => `  ${frame}`));
  return { type, shown: show(thrown), fields };
};

/** @param {Failure} failure */
export const isCancellation = ({ type }) =>
  type === 'cancelledByParent' || type === 'testTimeoutFailure';
