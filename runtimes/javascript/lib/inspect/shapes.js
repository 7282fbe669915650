// What each kind of object shows besides its ordinary properties.

import { native, PromiseState } from '../native.js';
import { isError, isTypedArray, unbox } from '../node/types.js';
import { formatNested, formatProperty } from './inspect.js';
import { layOut } from './layout.js';
import { counted, formatPrimitive, paint } from './primitives.js';

/** @import { Context } from './inspect.js' */

/**
 * @typedef {object} Shape
 * @property {string} base Stands before the brackets, and alone if there is nothing in them.
 * @property {string} open
 * @property {string} close
 * @property {(level: number) => string[]} [items] The entries that come before the properties.
 * @property {any} [list] Set when the entries may form a grid.
 */

/**
 * @typedef {object} Subject
 * @property {any} value
 * @property {string} kind Its built-in class.
 * @property {string | null} constructor Null when it has no prototype.
 * @property {string} tag Its `Symbol.toStringTag`, if that adds anything.
 * @property {(string | symbol)[]} keys The properties to show. A shape may change the list.
 */

const mapEntries = Map.prototype.entries;
const setValues = Set.prototype.values;

/** @type {(subject: Subject, fallback: string, size?: string) => string} */
export const title = ({ constructor, tag }, fallback, size = '') => {
  const name = constructor === null ? `[${fallback}${size}: null prototype]` : constructor + size;
  return tag && tag !== fallback ? `${name} [${tag}]` : name;
};

/** @type {(name: string, items?: Shape['items']) => Shape} */
const braced = (name, items) => ({ base: '', open: name ? `${name} {` : '{', close: '}', items });

/** @type {(base: string) => Shape} */
const bare = (base) => ({ base, open: '{', close: '}' });

/**
 * @type {(context: Context, all: any[], format: (item: any) => string, total?: number) => string[]}
 */
const firstItems = (context, all, format, total = all.length) => {
  const shown = Array.from({ length: Math.min(total, context.maxArrayLength) }, (_, i) =>
    format(all[i]),
  );
  if (total > shown.length) shown.push(`... ${counted(total - shown.length, 'more item')}`);
  return shown;
};

/** @type {(context: Context, array: unknown[], level: number) => string[]} */
const arrayItems = (context, array, level) => {
  const items = [];
  /** @type {number[] | undefined} */
  let filled;
  let index = 0;
  while (index < array.length && items.length < context.maxArrayLength) {
    if (Object.hasOwn(array, index)) {
      items.push(formatProperty(context, array, index++, level, false));
      continue;
    }
    filled ??= Object.keys(array).map(Number).filter(Number.isInteger).reverse();
    while (filled[filled.length - 1] < index) filled.pop();
    const next = filled.at(-1) ?? array.length;
    items.push(paint(context, `<${counted(next - index, 'empty item')}>`, 'undefined'));
    index = next;
  }
  if (index < array.length) items.push(`... ${counted(array.length - index, 'more item')}`);
  return items;
};

/** @type {(context: Context, subject: Subject) => Shape} */
const arrayShape = (context, subject) => {
  const { value, kind, constructor, tag } = subject;
  const name =
    constructor === 'Array' && !tag ? '' : `${title(subject, kind, `(${value.length})`)} `;
  /** @type {Shape['items']} */
  const items = isTypedArray(value)
    ? () => firstItems(context, value, (item) => formatPrimitive(context, item))
    : (level) => arrayItems(context, value, level);
  return {
    base: '',
    open: `${name}[`,
    close: ']',
    list: value,
    items: value.length ? items : undefined,
  };
};

/** @type {(context: Context, subject: Subject) => Shape} */
const collectionShape = (context, subject) => {
  const { value, kind } = subject;
  const isMap = kind === 'Map';
  const size = Reflect.get(isMap ? Map.prototype : Set.prototype, 'size', value);
  /** @param {number} level */
  const items = (level) => {
    /** @param {unknown} item */
    const format = (item) => formatNested(context, item, level);
    const iterator = isMap ? mapEntries.call(value) : setValues.call(value);
    const first = iterator.take(context.maxArrayLength).toArray();
    return firstItems(
      context,
      first,
      isMap ? (pair) => pair.map(format).join(' => ') : format,
      size,
    );
  };
  return braced(title(subject, kind, `(${size})`), size ? items : undefined);
};

/** @type {(context: Context, subject: Subject) => Shape} */
const iteratorShape = (context, { value, kind }) => {
  const [yieldsPairs, rest] = native.peekIterator(value);
  const name = yieldsPairs ? kind.replace('Iterator', 'Entries') : kind;
  const brackets = { base: '', open: '[', close: ']' };
  return braced(`[${name}]`, (level) =>
    firstItems(context, rest, (item) => {
      if (!yieldsPairs) return formatNested(context, item, level);
      const halves = [0, 1].map((i) => formatNested(context, item[i], level));
      return layOut(context, halves, brackets, 0);
    }),
  );
};

/** @type {(context: Context, subject: Subject) => Shape} */
const functionShape = (context, { value, kind, constructor, tag }) => {
  const suffix = tag && tag !== constructor ? ` [${tag}]` : '';
  const isClass =
    /^class\b/.test(Function.prototype.toString.call(value)) && Object.hasOwn(value, 'prototype');
  if (isClass) {
    const name = (Object.hasOwn(value, 'name') && value.name) || '(anonymous)';
    const parent = Object.getPrototypeOf(value)?.name;
    const heritage = parent ? ` extends ${parent}` : '';
    return bare(paint(context, `[class ${String(name)}${suffix}${heritage}]`, 'special'));
  }
  const flavour = Object.getPrototypeOf(value)?.[Symbol.toStringTag];
  const type = /^(?:Async)?(?:Generator)?Function$/.test(flavour ?? kind) ? flavour : undefined;
  let base = `[${type ?? 'Function'}${constructor === null ? ' (null prototype)' : ''}`;
  base += value.name ? `: ${String(value.name)}]` : ' (anonymous)]';
  if (constructor !== null && constructor !== (type ?? 'Function')) base += ` ${constructor}`;
  return bare(paint(context, base + suffix, 'special'));
};

/** @type {(context: Context, subject: Subject) => Shape} */
const errorShape = (context, subject) => {
  const { value, constructor } = subject;
  let text = value.stack ? String(value.stack) : Error.prototype.toString.call(value);
  if (!context.showHidden) {
    const repeated = ['name', 'message', 'stack'].filter((key) => text.includes(value[key]));
    subject.keys = subject.keys.filter((key) => !repeated.includes(String(key)));
  }
  for (const key of Array.isArray(value.errors) ? ['cause', 'errors'] : ['cause']) {
    if (key in value && !subject.keys.includes(key)) subject.keys.push(key);
  }
  // A subclass that did not set `name` is still shown as itself.
  const name = String(value.name ?? 'Error');
  const isPlainHeading = name.endsWith('Error') && /^(?:$|[:\n])/.test(text.slice(name.length));
  if (constructor && isPlainHeading && text.startsWith(name) && constructor !== name) {
    const shown = constructor.includes(name) ? constructor : `${constructor} [${name}]`;
    text = shown + text.slice(name.length);
  }
  if (!text.includes('\n    at ')) text = `[${text}]`;
  return bare(text.replaceAll('\n', `\n${' '.repeat(context.indent)}`));
};

/** @type {(context: Context, subject: Subject) => Shape} */
const boxedShape = (context, subject) => {
  const { value, kind, constructor } = subject;
  const primitive = unbox(value);
  if (kind === 'String') subject.keys = subject.keys.filter((key) => !/^\d+$/.test(String(key)));
  const type = constructor === kind ? kind : `${kind} (${constructor ?? 'null prototype'})`;
  const text = formatPrimitive({ ...context, colors: false }, primitive);
  return bare(paint(context, `[${type}: ${text}]`, kind.toLowerCase()));
};

/** @type {(context: Context, subject: Subject, text: string) => Shape} */
const literalShape = (context, subject, text) => {
  const name = title(subject, subject.kind);
  const base = name === subject.kind ? text : `${name} ${text}`;
  return bare(subject.keys.length ? base : paint(context, base, subject.kind.toLowerCase()));
};

/** @type {(context: Context, subject: Subject) => Shape} */
const promiseShape = (context, subject) =>
  braced(title(subject, 'Promise'), (level) => {
    const state = native.promiseState(subject.value);
    if (state === PromiseState.pending) return [paint(context, '<pending>', 'special')];
    const result = formatNested(context, native.promiseResult(subject.value), level);
    const isRejected = state === PromiseState.rejected;
    return [isRejected ? `${paint(context, '<rejected>', 'special')} ${result}` : result];
  });

/** @type {(bytes: Uint8Array, limit: number) => string} */
export const hexBytes = (bytes, limit) => {
  const shown = Array.from(bytes.subarray(0, limit), (byte) => byte.toString(16).padStart(2, '0'));
  if (bytes.length > limit) shown.push(`... ${counted(bytes.length - limit, 'more byte')}`);
  return shown.join(' ');
};

/** @type {(context: Context, subject: Subject) => Shape} */
export const shapeOf = (context, subject) => {
  const { value, kind } = subject;
  if (kind === 'Array' || isTypedArray(value)) {
    return arrayShape(context, subject);
  }
  if (typeof value === 'function') return functionShape(context, subject);
  if (isError(value)) return errorShape(context, subject);
  switch (kind) {
    case 'Map':
    case 'Set':
      return collectionShape(context, subject);
    case 'Map Iterator':
    case 'Set Iterator':
      return iteratorShape(context, subject);
    case 'Number':
    case 'String':
    case 'Boolean':
    case 'BigInt':
    case 'Symbol':
      return boxedShape(context, subject);
    case 'RegExp':
      return literalShape(context, subject, RegExp.prototype.toString.call(value));
    case 'Date': {
      const time = unbox(value);
      const text = Number.isNaN(time) ? 'Invalid Date' : new Date(time).toISOString();
      return literalShape(context, subject, text);
    }
    case 'Promise':
      return promiseShape(context, subject);
    case 'WeakMap':
    case 'WeakSet':
      return braced(title(subject, kind), () => [paint(context, '<items unknown>', 'special')]);
    case 'Arguments':
      return braced('[Arguments]');
    case 'ArrayBuffer':
    case 'SharedArrayBuffer':
      subject.keys.unshift('byteLength');
      return braced(title(subject, kind), () => {
        if (value.detached) return [paint(context, '(detached)', 'special')];
        const contents = hexBytes(new Uint8Array(value), context.maxArrayLength);
        return [`${paint(context, '[Uint8Contents]', 'special')}: <${contents}>`];
      });
    case 'DataView':
      subject.keys.unshift('byteLength', 'byteOffset', 'buffer');
      return braced(title(subject, kind));
    default: {
      const name = title(subject, kind === 'Module' ? kind : 'Object');
      return braced(name === 'Object' ? '' : name);
    }
  }
};
