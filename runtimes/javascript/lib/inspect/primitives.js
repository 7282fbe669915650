// How primitive values and property keys are written.

/** @import { Context } from './inspect.js' */

/** @type {Record<string, string>} */
const SHORT_ESCAPES = {
  '\b': 'b',
  '\t': 't',
  '\n': 'n',
  '\f': 'f',
  '\r': 'r',
  '\\': '\\',
  "'": "'",
};
const NEEDS_ESCAPE = /[\p{Cc}\p{Cs}\\']/gu;
const MIN_LENGTH_TO_SPLIT = 16;

const HUES = ['black', 'red', 'green', 'yellow', 'blue', 'magenta', 'cyan', 'white'];

/**
 * The codes that turn each on and off.
 * @type {Record<string, number[]>}
 */
export const colors = {
  reset: [0, 0],
  bold: [1, 22],
  dim: [2, 22],
  italic: [3, 23],
  underline: [4, 24],
  blink: [5, 25],
  inverse: [7, 27],
  hidden: [8, 28],
  strikethrough: [9, 29],
  doubleunderline: [21, 24],
  framed: [51, 54],
  overlined: [53, 55],
  gray: [90, 39],
  grey: [90, 39],
  bgGray: [100, 49],
};
for (const [index, hue] of HUES.entries()) {
  const background = `bg${hue[0].toUpperCase()}${hue.slice(1)}`;
  colors[hue] = [30 + index, 39];
  colors[`${hue}Bright`] = [90 + index, 39];
  colors[background] = [40 + index, 49];
  colors[`${background}Bright`] = [100 + index, 49];
}

/** @type {Record<string, string>} */
export const styles = {
  special: 'cyan',
  number: 'yellow',
  bigint: 'yellow',
  boolean: 'yellow',
  undefined: 'grey',
  null: 'bold',
  string: 'green',
  symbol: 'green',
  date: 'magenta',
  regexp: 'red',
  module: 'underline',
};

/** @type {(context: Context, text: string, style: string) => string} */
export const paint = (context, text, style) => {
  const codes = context.colors && colors[styles[style]];
  return codes ? `\x1b[${codes[0]}m${text}\x1b[${codes[1]}m` : text;
};

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? '' : 's'}`;

/** @type {(text: string, mark: string) => string} */
const escape = (text, mark) =>
  text.replace(NEEDS_ESCAPE, (character) => {
    if (character === "'" && mark !== "'") return character;
    if (character in SHORT_ESCAPES) return `\\${SHORT_ESCAPES[character]}`;
    const hex = character.charCodeAt(0).toString(16);
    return hex.length > 2 ? `\\u${hex}` : `\\x${hex.toUpperCase().padStart(2, '0')}`;
  });

/**
 * Picks the quotation mark that needs no escapes.
 * @param {string} text
 */
export function quote(text) {
  let mark = "'";
  if (text.includes("'")) {
    if (!text.includes('"')) mark = '"';
    else if (!text.includes('`') && !text.includes('${')) mark = '`';
  }
  return mark + escape(text, mark) + mark;
}

/** @type {(context: Context, text: string) => string} */
const formatString = (context, text) => {
  const omitted = text.length - context.maxStringLength;
  if (omitted > 0) text = text.slice(0, context.maxStringLength);
  const isLong =
    context.compact !== true &&
    text.length > MIN_LENGTH_TO_SPLIT &&
    text.length > context.breakLength - context.indent - 4;
  const lines = isLong ? (text.match(/[^\n]*\n|[^\n]+/g) ?? []) : [text];
  const quoted = lines.map((line) => paint(context, quote(line), 'string'));
  const trailer = omitted > 0 ? `... ${counted(omitted, 'more character')}` : '';
  return quoted.join(` +\n${' '.repeat(context.indent + 2)}`) + trailer;
};

/** @type {(value: number | bigint, separate?: boolean) => string} */
export const formatNumeric = (value, separate) => {
  let text = Object.is(value, -0) ? '-0' : String(value);
  if (separate && /^-?[\d.]+$/.test(text)) {
    const [whole, fraction] = text.split('.');
    text = whole.replace(/\B(?=(?:\d{3})+$)/g, '_');
    if (fraction) text += `.${fraction.replace(/\d{3}(?!$)/g, '$&_')}`;
  }
  return typeof value === 'bigint' ? `${text}n` : text;
};

/** @type {(context: Context, value: any) => string} */
export const formatPrimitive = (context, value) => {
  const type = typeof value;
  if (type === 'string') return formatString(context, value);
  if (type === 'number' || type === 'bigint') {
    return paint(context, formatNumeric(value, context.numericSeparator), type);
  }
  return paint(context, String(value), value === null ? 'null' : type);
};

/** @type {(context: Context, key: string | symbol, isEnumerable?: boolean) => string} */
export const formatKey = (context, key, isEnumerable) => {
  if (typeof key === 'symbol') return `[${paint(context, escape(String(key), "'"), 'symbol')}]`;
  if (key === '__proto__') return "['__proto__']";
  if (!isEnumerable) return `[${escape(key, "'")}]`;
  return /^[a-zA-Z_]\w*$/.test(key) ? key : paint(context, quote(key), 'string');
};
