// `Headers` and `FormData`: lists of names and values.

import { COMPARED } from '../types.js';
import { Blob, File } from './blob.js';

const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;

class PairList {
  /** @returns {Generator<[string, any]>} */
  *entries() {}

  *keys() {
    for (const [name] of this.entries()) yield name;
  }

  *values() {
    for (const [, value] of this.entries()) yield value;
  }

  /** @type {(visit: Function, receiver?: unknown) => void} */
  forEach(visit, receiver) {
    for (const [name, value] of this.entries()) visit.call(receiver, value, name, this);
  }

  [COMPARED]() {
    return [...this.entries()];
  }

  [Symbol.iterator]() {
    return this.entries();
  }

  get [Symbol.toStringTag]() {
    return this.constructor.name;
  }
}

const SHOW = Symbol.for('nodejs.util.inspect.custom');

/** @param {unknown} name */
function headerKey(name) {
  if (TOKEN.test(String(name))) return String(name).toLowerCase();
  throw new TypeError(`Headers.append: "${name}" is an invalid header name.`);
}

/** @param {unknown} value */
function headerValue(value) {
  const text = String(value).replace(/^[\t\n\r ]+|[\t\n\r ]+$/g, '');
  if (!/[\0\r\n\u0100-\uffff]/.test(text)) return text;
  throw new TypeError(`Headers.append: "${text}" is an invalid header value.`);
}

export class Headers extends PairList {
  /** @type {Map<string, {name: string, values: string[]}>} */
  #fields = new Map();

  /** @param {any} [initial] */
  constructor(initial = {}) {
    super();
    if (Object(initial) !== initial) throw new TypeError('Headers constructor: expected an object');
    for (const pair of initial[Symbol.iterator] ? initial : Object.entries(initial)) {
      if (pair.length !== 2) {
        throw new TypeError(
          `Headers constructor: expected name/value pair to be length 2, found ${pair.length}.`,
        );
      }
      this.append(pair[0], pair[1]);
    }
  }

  /** @type {(name: unknown, value: unknown) => void} */
  append(name, value) {
    const field = this.#fields.get(headerKey(name));
    if (field) field.values.push(headerValue(value));
    else this.set(name, value);
  }

  /** @type {(name: unknown, value: unknown) => void} */
  set(name, value) {
    this.#fields.set(headerKey(name), { name: String(name), values: [headerValue(value)] });
  }

  /** @param {unknown} name */
  get(name) {
    const key = headerKey(name);
    return this.#fields.get(key)?.values.join(key === 'cookie' ? '; ' : ', ') ?? null;
  }

  /** @param {unknown} name */
  has(name) {
    return this.#fields.has(headerKey(name));
  }

  /** @param {unknown} name */
  delete(name) {
    this.#fields.delete(headerKey(name));
  }

  getSetCookie() {
    return [...(this.#fields.get('set-cookie')?.values ?? [])];
  }

  /** @returns {Generator<[string, any]>} */
  *entries() {
    for (const key of [...this.#fields.keys()].sort()) {
      for (const value of key === 'set-cookie' ? this.getSetCookie() : [this.get(key)])
        yield [key, value];
    }
  }

  /** @type {(depth: number, options: object, inspect: Function) => string} */
  [SHOW](_depth, options, inspect) {
    const fields = this.#fields.values().map(({ name }) => [name, this.get(name)]);
    return `Headers ${inspect(Object.fromEntries(fields), options)}`;
  }
}

/** @type {(name: unknown, value: unknown, fileName: unknown) => [string, string | File]} */
const formEntry = (name, value, fileName) => {
  if (!(value instanceof Blob)) return [String(name), String(value)];
  if (value instanceof File && fileName === undefined) return [String(name), value];
  return [String(name), new File([value], fileName ?? 'blob', value)];
};

export class FormData extends PairList {
  /** @type {[string, string | File][]} */
  #pairs = [];

  /** @type {(name: unknown, value: unknown, fileName?: unknown) => void} */
  append(name, value, fileName) {
    this.#pairs.push(formEntry(name, value, fileName));
  }

  /** @type {FormData['append']} */
  set(name, value, fileName) {
    const first = this.#pairs.findIndex(([key]) => key === String(name));
    this.delete(name);
    this.#pairs.splice(first < 0 ? Infinity : first, 0, formEntry(name, value, fileName));
  }

  /** @param {unknown} name */
  getAll(name) {
    return this.#pairs.filter(([key]) => key === String(name)).map(([, value]) => value);
  }

  /** @param {unknown} name */
  get(name) {
    return this.getAll(name)[0] ?? null;
  }

  /** @param {unknown} name */
  has(name) {
    return this.get(name) !== null;
  }

  /** @param {unknown} name */
  delete(name) {
    this.#pairs = this.#pairs.filter(([key]) => key !== String(name));
  }

  /** @returns {Generator<[string, any]>} */
  *entries() {
    for (const [name, value] of this.#pairs) yield [name, value];
  }

  /** @type {(depth: number, options: object, inspect: Function) => string} */
  [SHOW](_depth, options, inspect) {
    const fields = this.keys().map((name) => {
      const all = this.getAll(name);
      return [name, all.length > 1 ? all : all[0]];
    });
    return `FormData ${inspect(Object.fromEntries(fields), options)}`;
  }
}
