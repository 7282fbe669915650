// Makes sense of the arguments of `test` and its kin.

import { refuseOptions, requireInteger, requireType } from '../../errors.js';
import { sourceColumn } from '../../listings.js';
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
  const start = sourceColumn(fileName, lineNumber, columnNumber);
  const lines = String(body).split('\n');
  return frames.some(({ file, line, column }) => {
    const offset = column - (line === lineNumber ? start : 1);
    return file === fileName && offset >= 0 && offset < (lines[line - lineNumber]?.length ?? 0);
  });
};
