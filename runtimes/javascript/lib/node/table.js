// The drawing behind `console.table`.

import { invalidType } from '../errors.js';
import { inspect } from '../inspect/inspect.js';
import { displayWidth } from '../inspect/width.js';
import { native } from '../native.js';

/** @typedef {[heading: string, cells: string[]]} Column */

/** @param {any} value */
function formatCell(value) {
  const isWide =
    typeof value === 'object' && value && !Array.isArray(value) && Object.keys(value).length > 2;
  return inspect(value, { depth: isWide ? -1 : 0, maxArrayLength: 3, breakLength: Infinity });
}

/** @type {(items: any[], arePairs: boolean) => Column[]} */
const iterationColumns = (items, arePairs) => {
  /** @type {Column} */
  const index = ['(iteration index)', items.map((_, i) => String(i))];
  if (!arePairs) return [index, ['Values', items.map(formatCell)]];
  const [keys, values] = [0, 1].map((half) => items.map((pair) => formatCell(pair[half])));
  return [index, ['Key', keys], ['Values', values]];
};

/** @type {(data: any, chosen?: string[]) => Column[]} */
const recordColumns = (data, chosen) => {
  const labels = Object.keys(data);
  /**
   * An object, so that numeric headings come first, as in Node.
   * @type {Record<string, string[]>}
   */
  const fields = Object.create(null);
  /** @type {string[]} */
  const primitives = [];
  labels.forEach((label, row) => {
    const item = data[label];
    const isPrimitive = Object(item) !== item;
    if (isPrimitive && !chosen) primitives[row] = formatCell(item);
    for (const key of chosen ?? (isPrimitive ? [] : Object.keys(item))) {
      fields[key] ??= [];
      if (!isPrimitive && Object.hasOwn(item, key)) fields[key][row] = formatCell(item[key]);
    }
  });
  /** @type {Column[]} */
  const columns = [['(index)', labels], ...Object.entries(fields)];
  if (primitives.length > 0) columns.push(['Values', primitives]);
  return columns;
};

/** @type {(data: any, chosen?: string[]) => Column[]} */
const columnsOf = (data, chosen) => {
  const kind = native.className(data);
  if (kind === 'Map' || kind === 'Set') return iterationColumns([...data], kind === 'Map');
  if (kind !== 'Map Iterator' && kind !== 'Set Iterator') return recordColumns(data, chosen);
  const [arePairs, items] = native.peekIterator(data);
  return iterationColumns(items, arePairs);
};

/** @type {(data: object, chosen?: string[]) => string} */
export const formatTable = (data, chosen) => {
  if (chosen !== undefined && !Array.isArray(chosen)) {
    throw invalidType('properties', 'an instance of Array', chosen);
  }
  const columns = columnsOf(data, chosen);
  const widths = columns.map(([heading, cells]) =>
    cells.reduce((widest, cell) => Math.max(widest, displayWidth(cell)), displayWidth(heading)),
  );
  /** @param {string} joints */
  const rule = ([left, middle, right]) =>
    left + widths.map((width) => '─'.repeat(width + 2)).join(middle) + right;
  /** @param {string[]} cells */
  const row = (cells) =>
    `│ ${cells.map((cell, i) => cell + ' '.repeat(widths[i] - displayWidth(cell))).join(' │ ')} │`;
  return [
    rule('┌┬┐'),
    row(columns.map(([heading]) => heading)),
    rule('├┼┤'),
    ...columns[0][1].map((_, i) => row(columns.map(([, cells]) => cells[i] ?? ''))),
    rule('└┴┘'),
  ].join('\n');
};
