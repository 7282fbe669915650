// `URLSearchParams`.

import { codedError, requireType } from '../../errors.js';
import { inspect } from '../../inspect/inspect.js';
import { COMPARED } from '../types.js';
import { escapeFormField, percentDecode } from './percent.js';

/** @typedef {[name: string, value: string]} Pair */

/** @param {unknown} value */
export const toText = (value) => `${value}`.toWellFormed();

/** @type {(query: string) => Pair[]} */
const parseForm = (query) =>
  query
    .replaceAll('+', ' ')
    .split('&')
    .filter(Boolean)
    .map((field) => {
      const [name, ...value] = field.split('=');
      return [percentDecode(name), percentDecode(value.join('='))];
    });

/** @type {(pair: any) => Pair} */
const toPair = (pair) => {
  const items = Object(pair) === pair && pair[Symbol.iterator] ? [...pair] : [];
  if (items.length === 2) return [toText(items[0]), toText(items[1])];
  const message = 'Each query pair must be an iterable [name, value] tuple';
  throw codedError(TypeError, 'ERR_INVALID_TUPLE', message);
};

/**
 * Fills the parameters from a URL's query, and tells it of every later change.
 * @type {(params: URLSearchParams, query: string, onChange: (query: string) => void) => void}
 */
export let followQuery;

export class URLSearchParams {
  /** @type {Pair[]} */
  #pairs;
  /** @type {((query: string) => void) | undefined} */
  #onChange;

  static {
    followQuery = (params, query, onChange) => {
      params.#pairs = parseForm(query);
      params.#onChange = onChange;
    };
  }

  /** @param {any} [init] */
  constructor(init = '') {
    if (Object(init) !== init) this.#pairs = parseForm(toText(init ?? '').replace(/^\?/, ''));
    else this.#pairs = Array.from(init[Symbol.iterator] ? init : Object.entries(init), toPair);
  }

  #changed() {
    this.#onChange?.(this.toString());
  }

  get size() {
    return this.#pairs.length;
  }

  /** @type {(name: unknown, value: unknown) => void} */
  append(name, value) {
    this.#pairs.push(toPair([name, value]));
    this.#changed();
  }

  /** @type {(name: unknown, value?: unknown) => Pair[]} */
  #matching(name, value) {
    const [key, wanted] = toPair([name, value]);
    return this.#pairs.filter((it) => it[0] === key && (value === undefined || it[1] === wanted));
  }

  /** @param {Pair[]} pairs */
  #remove(pairs) {
    const unwanted = new Set(pairs);
    this.#pairs = this.#pairs.filter((pair) => !unwanted.has(pair));
    this.#changed();
  }

  /** @type {(name: unknown, value?: unknown) => void} */
  delete(name, value) {
    this.#remove(this.#matching(name, value));
  }

  /** @param {unknown} name */
  get(name) {
    return this.#matching(name)[0]?.[1] ?? null;
  }

  /** @param {unknown} name */
  getAll(name) {
    return this.#matching(name).map(([, value]) => value);
  }

  /** @type {(name: unknown, value?: unknown) => boolean} */
  has(name, value) {
    return this.#matching(name, value).length > 0;
  }

  /** @type {(name: unknown, value: unknown) => void} */
  set(name, value) {
    const [first, ...others] = this.#matching(name);
    if (first) first[1] = toText(value);
    else this.#pairs.push(toPair([name, value]));
    this.#remove(others);
  }

  sort() {
    this.#pairs.sort(([a], [b]) => Number(a > b) - Number(a < b));
    this.#changed();
  }

  /** @returns {Generator<Pair>} */
  *entries() {
    for (let index = 0; index < this.#pairs.length; index++) yield [...this.#pairs[index]];
  }

  *keys() {
    for (const [name] of entries.call(this)) yield name;
  }

  *values() {
    for (const [, value] of entries.call(this)) yield value;
  }

  [Symbol.iterator]() {
    return this.entries();
  }

  /** @type {(visit: Function, receiver?: unknown) => void} */
  forEach(visit, receiver) {
    requireType(visit, 'function', 'callback');
    for (const [name, value] of entries.call(this)) visit.call(receiver, value, name, this);
  }

  [COMPARED]() {
    return this.toString();
  }

  toString() {
    const fields = this.#pairs.map((pair) => pair.map(escapeFormField).join('='));
    return fields.join('&').replaceAll(' ', '+');
  }

  get [Symbol.toStringTag]() {
    return 'URLSearchParams';
  }

  /** @type {(depth: number, options: {breakLength: number}) => string} */
  [Symbol.for('nodejs.util.inspect.custom')](depth, options) {
    if (depth < 0) return '[Object]';
    const items = this.#pairs.map((pair) => pair.map((it) => inspect(it, options)).join(' => '));
    const line = items.join(', ');
    if (!line) return `${this.constructor.name} {}`;
    const body = line.length > options.breakLength ? `\n  ${items.join(',\n  ')}` : ` ${line}`;
    return `${this.constructor.name} {${body} }`;
  }
}

// A subclass may build its own `entries` on `keys`.
const { entries } = URLSearchParams.prototype;
