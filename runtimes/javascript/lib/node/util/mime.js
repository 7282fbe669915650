// `util.MIMEType` and `util.MIMEParams`, after the MIME Sniffing standard.

import { codedError } from '../../errors.js';

const TOKEN = /^[!#$%&'*+.^_`|~\w-]+$/;
const VALUE = /^[\t -~\x80-\xff]*$/;
const PARAMETER = /;[\t\n\r ]*([^;=]*)(?:=(?:"((?:\\[^]?|[^"\\])*)[^;]*|([^;]*)))?/gy;

/** @type {(what: string, text: string, pattern: RegExp, whole?: string) => string} */
const checked = (what, text, pattern, whole = text) => {
  if (pattern.test(text)) return text;
  const message = `The MIME syntax for a ${what} in "${whole}" is invalid`;
  throw codedError(TypeError, 'ERR_INVALID_MIME_SYNTAX', message);
};

/** @param {string} text */
const trimEnd = (text) => text.replace(/(?<![\t\n\r ])[\t\n\r ]+$/, '');

export class MIMEParams {
  /** @type {Map<string, string>} */
  #values = new Map();

  /** @param {string} name */
  delete(name) {
    this.#values.delete(name);
  }

  /** @param {string} name */
  get(name) {
    return this.#values.get(name) ?? null;
  }

  /** @param {string} name */
  has(name) {
    return this.#values.has(name);
  }

  /** @type {(name: unknown, value: unknown) => void} */
  set(name, value) {
    this.#values.set(checked('parameter name', `${name}`, TOKEN), checked('parameter value', `${value}`, VALUE));
  }

  entries() {
    return this.#values.entries();
  }

  keys() {
    return this.#values.keys();
  }

  values() {
    return this.#values.values();
  }

  [Symbol.iterator]() {
    return this.entries();
  }

  toString() {
    const quoted = (/** @type {string} */ value) =>
      TOKEN.test(value) ? value : `"${value.replace(/["\\]/g, '\\$&')}"`;
    return Array.from(this.#values, ([name, value]) => `${name}=${quoted(value)}`).join(';');
  }

  toJSON() {
    return this.toString();
  }
}

export class MIMEType {
  #type;
  #subtype;
  #params = new MIMEParams();

  /** @param {unknown} input */
  constructor(input) {
    const text = `${input}`;
    const [, type = '', subtype = '', rest = ''] = /^[\t\n\r ]*([^/]*)\/([^;]*)([^]*)/.exec(text) ?? [];
    this.#type = checked('type', type, TOKEN, text).toLowerCase();
    this.#subtype = checked('subtype', trimEnd(subtype), TOKEN, text).toLowerCase();
    for (const [, given, quoted, plain] of trimEnd(rest).matchAll(PARAMETER)) {
      const name = given.toLowerCase();
      const value = quoted?.replace(/\\([^])/g, '$1') ?? (trimEnd(plain ?? '') || undefined);
      if (value !== undefined && TOKEN.test(name) && VALUE.test(value) && !this.#params.has(name)) {
        this.#params.set(name, value);
      }
    }
  }

  get type() {
    return this.#type;
  }

  set type(type) {
    this.#type = checked('type', `${type}`, TOKEN).toLowerCase();
  }

  get subtype() {
    return this.#subtype;
  }

  set subtype(subtype) {
    this.#subtype = checked('subtype', `${subtype}`, TOKEN).toLowerCase();
  }

  get essence() {
    return `${this.#type}/${this.#subtype}`;
  }

  get params() {
    return this.#params;
  }

  toString() {
    return [this.essence, this.#params.toString()].filter(Boolean).join(';');
  }

  toJSON() {
    return this.toString();
  }
}
