// From a place in generated JavaScript to the place in its TypeScript.

/** @import { Locate } from '../listings.js' */

const BASE64 = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/';

/** @param {string} text */
const lineStarts = (text) => [0, ...Array.from(text.matchAll(/\n/g), ({ index }) => index + 1)];

/**
 * The index of the last that is at most `value`, or 0.
 * @type {(sorted: ArrayLike<number>, value: number) => number}
 */
const floorIndex = (sorted, value) => {
  let [low, high] = [0, sorted.length - 1];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (sorted[middle] <= value) low = middle;
    else high = middle - 1;
  }
  return low;
};

/** @type {(starts: number[], offset: number) => [number, number]} */
const positionAt = (starts, offset) => {
  const line = floorIndex(starts, offset);
  return [line + 1, offset - starts[line] + 1];
};

/**
 * A syntax error whose one frame is in the source.
 * @type {(message: string, source: string, name: string, offset: number) => SyntaxError}
 */
export const syntaxError = (message, source, name, offset) => {
  const place = [name, ...positionAt(lineStarts(source), offset)].join(':');
  const stack = `SyntaxError: ${message}\n    at ${place}`;
  return Object.defineProperty(new SyntaxError(message), 'stack', { value: stack, writable: true });
};

/**
 * For code that keeps its lines, given where each token begins in it and in the source.
 * @type {(code: string, source: string, generated: number[], original: number[]) => Locate}
 */
export const locateByTokens = (code, source, generated, original) => {
  /** @type {number[][] | undefined} */
  let starts;
  return (line, column) => {
    const [inCode, inSource] = (starts ??= [code, source].map(lineStarts));
    if (line > inSource.length) return [line, column];
    const offset = original[floorIndex(generated, inCode[line - 1] + column - 1)];
    return [line, Math.max(offset - inSource[line - 1], 0) + 1];
  };
};

/** @param {string} segment */
function decodeNumbers(segment) {
  const numbers = [];
  let [value, shift] = [0, 0];
  for (const character of segment) {
    const digit = BASE64.indexOf(character);
    value |= (digit & 31) << shift;
    shift += 5;
    if (digit & 32) continue;
    numbers.push(value & 1 ? -(value >> 1) : value >> 1);
    [value, shift] = [0, 0];
  }
  return numbers;
}

/**
 * For each generated line, its mapped columns and where each is from.
 * @param {string} mappings
 */
function decodeMappings(mappings) {
  let [line, column] = [1, 1];
  return mappings.split(';').map((segments) => {
    let generated = 1;
    const [columns, places] = /** @type {[number[], [number, number][]]} */ ([[], []]);
    for (const segment of segments.split(',').filter(Boolean)) {
      const [across, , down = 0, right = 0] = decodeNumbers(segment);
      columns.push((generated += across));
      places.push([(line += down), (column += right)]);
    }
    return { columns, places };
  });
}

/**
 * A line of the compiler's own helpers has no place.
 * @type {(mappings: string) => Locate}
 */
export const locateBySourceMap = (mappings) => {
  /** @type {ReturnType<typeof decodeMappings> | undefined} */
  let lines;
  return (line, column) => {
    const mapped = (lines ??= decodeMappings(mappings))[line - 1];
    return mapped?.places[floorIndex(mapped.columns, column)];
  };
};
