// The text of the user's code, kept for tracebacks.

const LINE_BREAK = /\r\n|[\n\r\u2028\u2029]/;

/** @type {Map<string, {source: string, prefixLength: number}>} */
const listings = new Map();

/**
 * @param {string} name
 * @param {string} source
 * @param {number} prefixLength Of the code that the engine was given before the first line.
 */
export function rememberSource(name, source, prefixLength = 0) {
  listings.set(name, { source, prefixLength });
}

/** @type {(name: string, line: number) => string | undefined} */
export const sourceLine = (name, line) =>
  listings.get(name)?.source.split(LINE_BREAK, line)[line - 1];

/** @type {(name: string, line: number, engineColumn: number) => number} */
export const sourceColumn = (name, line, engineColumn) =>
  line > 1 ? engineColumn : Math.max(engineColumn - (listings.get(name)?.prefixLength ?? 0), 1);
