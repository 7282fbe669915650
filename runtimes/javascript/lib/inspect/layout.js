// Arranges an object's formatted entries on one line, in a grid, or one to a line.

import { displayWidth, stripColours } from './width.js';

/** @import { Context } from './inspect.js' */
/** @import { Shape } from './shapes.js' */

const GAP = ', '.length;
const MIN_ENTRIES_FOR_GRID = 7;
const MAX_COLUMNS = 15;
// A character is this many times as tall as it is wide, and a grid should look square.
const CHARACTER_ASPECT = 2.5;

/** @type {(context: Context, widths: number[], entryCount: number) => number} */
const countColumns = (context, widths, entryCount) => {
  const total = widths.reduce((sum, width) => sum + width + GAP, 0);
  const widest = widths.reduce((a, b) => Math.max(a, b), 0) + GAP;
  const threeFit = widest * 3 + context.indent < context.breakLength;
  const areAlike = total / widest > 5 || widest <= 6 + GAP;
  if (!threeFit || !areAlike) return 1;
  const cellWidth = Math.max(widest - 3 - Math.sqrt(widest - total / entryCount), 1);
  return Math.min(
    Math.round(Math.sqrt(CHARACTER_ASPECT * cellWidth * widths.length) / cellWidth),
    Math.floor((context.breakLength - context.indent) / widest),
    Number(context.compact) * 4,
    MAX_COLUMNS,
  );
};

/** @type {(context: Context, entries: string[], list: any) => string[]} */
const toGrid = (context, entries, list) => {
  // The note that items were left out keeps a row to itself.
  const cells = entries.length > context.maxArrayLength ? entries.slice(0, -1) : entries;
  const widths = cells.map(displayWidth);
  const columns = countColumns(context, widths, entries.length);
  if (columns <= 1) return entries;

  const columnWidths = new Array(columns).fill(0);
  widths.forEach((width, i) => {
    columnWidths[i % columns] = Math.max(columnWidths[i % columns], width);
  });
  const alignsRight = entries.every(
    (_, i) => typeof list[i] === 'number' || typeof list[i] === 'bigint',
  );
  const rows = [];
  for (let start = 0; start < cells.length; start += columns) {
    const row = cells.slice(start, start + columns).map((cell, column, all) => {
      const padding = ' '.repeat(columnWidths[column] - widths[start + column]);
      if (column === all.length - 1) return alignsRight ? padding + cell : cell;
      return alignsRight ? `${padding}${cell}, ` : `${cell}, ${padding}`;
    });
    rows.push(row.join(''));
  }
  return rows.concat(entries.slice(cells.length));
};

/** @type {(context: Context, entries: string[], used: number, base: string) => boolean} */
const fitsOnOneLine = (context, entries, used, base) => {
  let length = used + entries.length;
  for (const entry of entries) length += (context.colors ? stripColours(entry) : entry).length;
  return length <= context.breakLength && !base.includes('\n');
};

/**
 * The layout of `compact: true`.
 * @type {(c: Context, e: string[], s: Shape) => string}
 */
const layOutTightly = (context, entries, { base, open, close }) => {
  const head = base ? `${open} ${base}` : open;
  if (fitsOnOneLine(context, entries, 0, base)) return `${head} ${entries.join(', ')} ${close}`;
  const newline = `\n${' '.repeat(context.indent + 2)}`;
  return `${head}${head.length === 1 ? ' ' : newline}${entries.join(`,${newline}`)} ${close}`;
};

/**
 * @param {Context} context
 * @param {string[]} entries
 * @param {Shape} shape
 * @param {number} levelsInside How deep the most recently formatted part of it lay.
 */
export function layOut(context, entries, shape, levelsInside) {
  if (context.compact === true) return layOutTightly(context, entries, shape);
  const { base, open, close, list } = shape;
  const head = base ? `${base} ${open}` : open;
  let rows = entries;
  if (context.compact && context.compact >= 1) {
    if (list && entries.length >= MIN_ENTRIES_FOR_GRID) rows = toGrid(context, entries, list);
    const used = entries.length + context.indent + open.length + base.length + 10;
    const mayJoin = levelsInside < context.compact && rows.length === entries.length;
    if (mayJoin && fitsOnOneLine(context, rows, used, base)) {
      const line = rows.join(', ');
      if (!line.includes('\n')) return `${head} ${line} ${close}`;
    }
  }
  const newline = `\n${' '.repeat(context.indent)}`;
  return `${head}${newline}  ${rows.join(`,${newline}  `)}${newline}${close}`;
}
