// The text of the user's code, kept for tracebacks.

import { native } from './native.js';

const LINE_BREAK = /\r\n|[\n\r\u2028\u2029]/;

/**
 * From a line and column in generated code to those in its source, if it has any. All count from 1.
 * @typedef {(line: number, column: number) => [number, number] | undefined} Locate
 */

/** @typedef {{code: string, locate?: Locate}} Generated */

/** @type {Map<string, {source: string, prefixLength: number, generated?: Generated}>} */
const listings = new Map();

/**
 * @param {string} name
 * @param {string} source
 * @param {number} prefixLength Of the code that the engine was given before the first line.
 * @param {Generated} [generated] What the engine was given in place of the source.
 */
export function rememberSource(name, source, prefixLength = 0, generated = undefined) {
  listings.set(name, { source, prefixLength, generated });
}

/**
 * The name of the latest code whose text matches.
 * @param {RegExp} pattern
 */
export const lastSourceWith = (pattern) =>
  [...listings].findLast(([, { source }]) => pattern.test(source))?.[0];

/** @type {(text: string | undefined, line: number) => string | undefined} */
const lineOf = (text, line) => text?.split(LINE_BREAK, line)[line - 1];

/** @type {(name: string, line: number) => string | undefined} */
export const sourceLine = (name, line) => lineOf(listings.get(name)?.source, line);

/** @type {(name: string, line: number, engineColumn: number) => number} */
export const sourceColumn = (name, line, engineColumn) =>
  line > 1 ? engineColumn : Math.max(engineColumn - (listings.get(name)?.prefixLength ?? 0), 1);

/** @type {(name: string, line: number, engineColumn: number) => [number, number] | undefined} */
export const sourcePosition = (name, line, engineColumn) => {
  const generated = listings.get(name)?.generated;
  const column = sourceColumn(name, line, engineColumn);
  if (!generated?.locate) return [line, column];
  // The engine counts bytes.
  const before = native.encodeUtf8(lineOf(generated.code, line) ?? '').subarray(0, column - 1);
  return generated.locate(line, native.decodeUtf8(before).length + 1);
};
