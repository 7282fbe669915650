// Makes sense of the arguments of `test` and its kin.

import { refuseOptions, requireInteger, requireType } from '../../errors.js';
import { sourcePosition } from '../../listings.js';
import { userFrames } from '../../stack.js';

/** @import { Frame } from '../../stack.js' */

/**
 * @typedef {object} Options
 * @property {boolean | string} [skip]
 * @property {boolean | string} [todo]
 * @property {boolean} [only]
 * @property {number} [timeout]
 * @property {number} [plan]
 * @property {boolean | number} [concurrency]
 */

/** @typedef {Options & {name: string, body?: Function, location?: string}} Definition */

export const callers = () => userFrames(new Error().stack);

/** @param {Options} [options] */
export function checkOptions(options) {
  refuseOptions('a test', options, ['signal']);
  requireType(options?.timeout ?? 0, 'number', 'options.timeout');
  if (typeof options?.concurrency === 'number') {
    requireInteger(options.concurrency, 'options.concurrency', 1);
  }
}

/**
 * The name, the options and the function may each be left out.
 * @type {(args: any[], overrides: Options) => Definition}
 */
export const define = (args, overrides) => {
  const [name, options, body] = ['string', 'object', 'function'].map((type) =>
    args.find((argument) => typeof argument === type && argument !== null),
  );
  checkOptions(options);
  const [caller] = callers();
  const location = caller && `${caller.file}:${caller.line}:${caller.column}`;
  return { ...options, ...overrides, name: name || body?.name || '<anonymous>', body, location };
};

/**
 * Whether one of these frames is in the text of the function.
 * @type {(body: any, frames: Frame[]) => boolean}
 */
export const isWithin = (body, frames) => {
  if (!body) return false;
  const { fileName, lineNumber, columnNumber } = body;
  const lines = String(body).split('\n');
  const lastColumn = (lines.length > 1 ? 0 : columnNumber - 1) + lines[lines.length - 1].length;
  const first = sourcePosition(fileName, lineNumber, columnNumber);
  const last = sourcePosition(fileName, lineNumber + lines.length - 1, lastColumn);
  if (!first || !last) return false;
  return frames.some(
    ({ file, line, column }) =>
      file === fileName &&
      (line - first[0] || column - first[1]) >= 0 &&
      (line - last[0] || column - last[1]) <= 0,
  );
};
