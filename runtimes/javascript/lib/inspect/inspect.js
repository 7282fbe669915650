// `util.inspect`: walks a value, and writes it as Node 20 does.

import { native } from '../native.js';
import { isTypedArray } from '../node/types.js';
import { layOut } from './layout.js';
import { colors, formatKey, formatPrimitive, paint, styles } from './primitives.js';
import { shapeOf, title } from './shapes.js';

/**
 * @typedef {object} Options
 * @property {boolean} showHidden
 * @property {number} depth
 * @property {boolean} colors
 * @property {boolean} customInspect
 * @property {boolean} showProxy
 * @property {number} maxArrayLength
 * @property {number} maxStringLength
 * @property {number} breakLength
 * @property {boolean | number} compact
 * @property {boolean | ((a: string, b: string) => number)} sorted
 * @property {boolean | 'get' | 'set'} getters
 * @property {boolean} numericSeparator
 */

/**
 * @typedef {object} Progress
 * @property {number} indent
 * @property {object[]} ancestors
 * @property {object[]} cycleTargets
 * @property {number} lastLevel Of the object whose entries were formatted most recently.
 */

/** @typedef {Options & Progress} Context */

const custom = Symbol.for('nodejs.util.inspect.custom');
const { propertyIsEnumerable } = Object.prototype;

/** @type {Options} */
const defaultOptions = {
  showHidden: false,
  depth: 2,
  colors: false,
  customInspect: true,
  showProxy: false,
  maxArrayLength: 100,
  maxStringLength: 10000,
  breakLength: 80,
  compact: 3,
  sorted: false,
  getters: false,
  numericSeparator: false,
};

/**
 * @param {unknown} value
 * @param {any} [options] Or, in the older form, `showHidden`, followed by depth and colours.
 * @param {any[]} older
 * @returns {string}
 */
export function inspect(value, options, ...older) {
  if (typeof options !== 'object') {
    options = { showHidden: options ?? false };
    if (older[0] !== undefined) options.depth = older[0];
    if (older[1] !== undefined) options.colors = older[1];
  }
  const progress = { indent: 0, ancestors: [], cycleTargets: [], lastLevel: 0 };
  /** @type {Context} */
  const context = { ...inspect.defaultOptions, ...options, ...progress };
  context.depth ??= Infinity;
  context.maxArrayLength = Math.max(context.maxArrayLength ?? Infinity, 0);
  context.maxStringLength ??= Infinity;
  return formatValue(context, value, 0);
}
inspect.custom = custom;
inspect.colors = colors;
inspect.styles = styles;
inspect.defaultOptions = defaultOptions;

/** @type {(context: Context, value: unknown, level: number, step?: number) => string} */
export const formatNested = (context, value, level, step = 2) => {
  context.indent += step;
  const text = formatValue(context, value, level);
  context.indent -= step;
  return text;
};

/**
 * @type {(context: Context, object: any, accessor: PropertyDescriptor, level: number) => string}
 */
const formatAccessor = (context, object, { get, set }, level) => {
  const label = [get && 'Getter', set && 'Setter'].filter(Boolean).join('/');
  if (!get || (context.getters !== true && context.getters !== (set ? 'set' : 'get'))) {
    return paint(context, `[${label}]`, 'special');
  }
  try {
    const value = get.call(object);
    const text = formatNested(context, value, level);
    return typeof value === 'object' && value ? `[${label}] ${text}` : `[${label}: ${text}]`;
  } catch (error) {
    return `[${label}: <Inspection threw (${/** @type {Error} */ (error).message})>]`;
  }
};

/**
 * @param {Context} context
 * @param {any} object
 * @param {string | symbol | number} key A number is an index, and is not shown.
 * @param {number} level
 * @param {boolean} inObject False for an array's items and properties.
 */
export function formatProperty(context, object, key, level, inObject) {
  const property = Object.getOwnPropertyDescriptor(object, key) ?? {
    value: object[key],
    enumerable: true,
  };
  const isTight = context.compact === true && inObject;
  const text =
    property.get || property.set
      ? formatAccessor(context, object, property, level)
      : formatNested(context, property.value, level, isTight ? 3 : 2);
  if (typeof key === 'number') return text;
  const startsOwnLine = isTight && text.length > context.breakLength;
  const gap = startsOwnLine ? `\n${' '.repeat(context.indent + 3)}` : ' ';
  return `${formatKey(context, key, property.enumerable)}:${gap}${text}`;
}

/** @param {object} value */
function constructorName(value) {
  for (let holder = value; holder; holder = Object.getPrototypeOf(holder)) {
    const candidate = Object.getOwnPropertyDescriptor(holder, 'constructor')?.value;
    const isMaker =
      typeof candidate === 'function' &&
      candidate.name &&
      Object.prototype.isPrototypeOf.call(candidate.prototype ?? {}, value);
    // V8 gives iterators and generators no constructor of their own.
    if (isMaker && !(candidate.name === 'Iterator' && Symbol.toStringTag in value)) {
      return String(candidate.name);
    }
  }
  const prototype = Object.getPrototypeOf(value);
  return prototype && `Object <${inspect(prototype, { depth: -1, customInspect: false })}>`;
}

/** @type {(context: Context, value: any, kind: string) => (string | symbol)[]} */
const visibleKeys = (context, value, kind) => {
  const isList = kind === 'Array' || isTypedArray(value);
  const keys = isList ? native.namedKeys(value) : Reflect.ownKeys(value);
  return context.showHidden ? keys : keys.filter((key) => propertyIsEnumerable.call(value, key));
};

/** @type {(context: Context, value: any, level: number) => string} */
const formatObject = (context, value, level) => {
  const kind = /** @type {string} */ (native.className(value));
  const constructor = constructorName(value);
  const ownTag = value[Symbol.toStringTag];
  const keys = visibleKeys(context, value, kind);
  const isTagNews =
    typeof ownTag === 'string' && ownTag !== constructor && !keys.includes(Symbol.toStringTag);
  const subject = { value, kind, constructor, tag: isTagNews ? ownTag : '', keys };
  const shape = shapeOf(context, subject);
  if (!shape.items && subject.keys.length === 0) return shape.base || shape.open + shape.close;
  if (level > context.depth) {
    const name = title(subject, kind === 'Array' ? kind : 'Object');
    return paint(context, constructor === null ? name : `[${name}]`, 'special');
  }

  context.ancestors.push(value);
  context.lastLevel = level;
  const items = shape.items?.(level + 1) ?? [];
  const properties = subject.keys.map((key) =>
    formatProperty(context, value, key, level + 1, !shape.list),
  );
  context.ancestors.pop();

  const order = typeof context.sorted === 'function' ? context.sorted : undefined;
  if (context.sorted && shape.list) properties.sort(order);
  const entries = items.concat(properties);
  if (context.sorted && !shape.list) entries.sort(order);

  const cycle = context.cycleTargets.indexOf(value) + 1;
  if (cycle > 0) {
    const mark = paint(context, `<ref *${cycle}>`, 'special');
    if (context.compact === true) shape.open = `${mark} ${shape.open}`;
    else shape.base = shape.base ? `${mark} ${shape.base}` : mark;
  }
  return layOut(context, entries, shape, context.lastLevel - level);
};

/** @type {(context: Context, parts: object[], level: number) => string} */
const formatProxy = (context, parts, level) => {
  if (level > context.depth) return paint(context, 'Proxy [Array]', 'special');
  const entries = parts.map((part) => formatNested(context, part, level + 1));
  const shape = { base: '', open: 'Proxy [', close: ']' };
  return layOut(context, entries, shape, context.lastLevel - level - 1);
};

/** @type {(context: Context, method: Function, receiver: object, level: number) => unknown} */
const callCustom = (context, method, receiver, level) => {
  const depth = context.depth - level;
  /** @type {(text: string, style: string) => string} */
  const stylize = (text, style) => paint(context, text, style);
  return method.call(receiver, depth, { ...context, depth, stylize }, inspect);
};

/** @type {(context: Context, value: any, level: number) => string} */
const formatValue = (context, value, level) => {
  if (value === null || (typeof value !== 'object' && typeof value !== 'function')) {
    return formatPrimitive(context, value);
  }
  const receiver = value;
  while (native.className(value) === 'Proxy') {
    const parts = native.proxyParts(value);
    if (!parts) return paint(context, '<Revoked Proxy>', 'special');
    if (context.showProxy) return formatProxy(context, parts, level);
    value = parts[0];
  }
  const method = context.customInspect && value[custom];
  if (
    typeof method === 'function' &&
    method !== inspect &&
    value.constructor?.prototype !== value
  ) {
    const result = callCustom(context, method, receiver, level);
    if (result !== receiver) {
      if (typeof result === 'object') return formatValue(context, result, level);
      return String(result).replaceAll('\n', `\n${' '.repeat(context.indent)}`);
    }
  }
  if (!context.ancestors.includes(value)) return formatObject(context, value, level);
  if (!context.cycleTargets.includes(value)) context.cycleTargets.push(value);
  return paint(context, `[Circular *${context.cycleTargets.indexOf(value) + 1}]`, 'special');
};
