// `URL`.

import { codedError, withMissing } from '../../errors.js';
import { inspect } from '../../inspect/inspect.js';
import {
  hostOf,
  isSpecial,
  parseUrl,
  pathOf,
  serialise,
  setHost,
  setPath,
  setPort,
  setQuery,
  splitPort,
  withoutBreaks,
} from './parser.js';
import { COMPARED } from '../types.js';
import { escapeCredential, escapeFragment } from './percent.js';
import { followQuery, toText, URLSearchParams } from './search-params.js';

/** @import { Parts } from './parser.js' */

const SHOWN = `href origin protocol username password host hostname port pathname search
  searchParams hash`.split(/\s+/);

/** @type {(input: unknown, base?: unknown) => Parts | null} */
const tryParse = (input, base) => {
  if (base === undefined) return parseUrl(toText(input));
  const baseParts = parseUrl(toText(base));
  return baseParts && parseUrl(toText(input), baseParts);
};

/** @type {(input: unknown, base?: unknown) => Parts} */
const parse = (input, base) => {
  const parts = tryParse(input, base);
  if (parts) return parts;
  const error = codedError(TypeError, 'ERR_INVALID_URL', 'Invalid URL');
  throw Object.assign(error, { input: `${input}` }, base !== undefined && { base: `${base}` });
};

/** @param {unknown} value */
const cleaned = (value) => withoutBreaks(toText(value));

/** As the standard has it, a setter ignores a value that does not fit. */
export class URL {
  #parts;
  /** @type {URLSearchParams | undefined} */
  #params;

  /**
   * @param {unknown} input
   * @param {unknown} [base]
   */
  constructor(input, base) {
    this.#parts = parse(input, base);
  }

  /** @type {(input: unknown, base?: unknown) => boolean} */
  static canParse(input, base) {
    return tryParse(input, base) !== null;
  }

  /** @type {(input: unknown, base?: unknown) => URL | null} */
  static parse(input, base) {
    return tryParse(input, base) && new URL(input, base);
  }

  get #takesCredentials() {
    return Boolean(this.#parts.host) && this.#parts.scheme !== 'file';
  }

  #refreshParams() {
    if (!this.#params) return;
    followQuery(this.#params, this.#parts.query ?? '', (query) => {
      this.#parts.query = query || null;
    });
  }

  /** @type {(value: unknown, mayHavePort: boolean) => void} */
  #setHost(value, mayHavePort) {
    const parts = this.#parts;
    const [text] = cleaned(value).split(isSpecial(parts) ? /[/?#\\]/ : /[/?#]/, 1);
    const [host, port] = splitPort(text);
    if (typeof parts.path === 'string') return;
    if (port !== undefined && (!mayHavePort || !host || parts.scheme === 'file')) return;
    if (!host && (parts.username || parts.password || parts.port)) return;
    if (setHost(parts, host) && port) this.port = port;
  }

  get href() {
    return serialise(this.#parts);
  }

  set href(value) {
    this.#parts = parse(value);
    this.#refreshParams();
  }

  /** @returns {string} */
  get origin() {
    const parts = this.#parts;
    if (parts.scheme === 'blob' && /^https?:/.test(this.pathname)) {
      return URL.parse(this.pathname)?.origin ?? 'null';
    }
    return isSpecial(parts) && parts.scheme !== 'file' ? `${this.protocol}//${this.host}` : 'null';
  }

  get protocol() {
    return `${this.#parts.scheme}:`;
  }

  set protocol(value) {
    const parts = this.#parts;
    const scheme = cleaned(value).split(':', 1)[0].toLowerCase();
    if (!/^[a-z][a-z\d+.-]*$/.test(scheme)) return;
    if (isSpecial({ ...parts, scheme }) !== isSpecial(parts)) return;
    if (scheme === 'file' && (parts.username || parts.password || parts.port)) return;
    if (parts.scheme === 'file' && !parts.host) return;
    parts.scheme = scheme;
    setPort(parts, parts.port);
  }

  get username() {
    return this.#parts.username;
  }

  set username(value) {
    if (this.#takesCredentials) this.#parts.username = escapeCredential(toText(value));
  }

  get password() {
    return this.#parts.password;
  }

  set password(value) {
    if (this.#takesCredentials) this.#parts.password = escapeCredential(toText(value));
  }

  get host() {
    return hostOf(this.#parts);
  }

  set host(value) {
    this.#setHost(value, true);
  }

  get hostname() {
    return this.#parts.host ?? '';
  }

  set hostname(value) {
    this.#setHost(value, false);
  }

  get port() {
    return this.#parts.port;
  }

  set port(value) {
    const digits = /^\d+|^$/.exec(cleaned(value));
    if (digits && this.#takesCredentials) setPort(this.#parts, digits[0]);
  }

  get pathname() {
    return pathOf(this.#parts);
  }

  set pathname(value) {
    const parts = this.#parts;
    if (typeof parts.path === 'string') return;
    const text = cleaned(value) || (parts.host === null ? '/' : '');
    setPath(parts, isSpecial(parts) ? text.replaceAll('\\', '/') : text);
  }

  get search() {
    return this.#parts.query ? `?${this.#parts.query}` : '';
  }

  set search(value) {
    if (value === '') this.#parts.query = null;
    else setQuery(this.#parts, cleaned(value).replace(/^\?/, ''));
    this.#refreshParams();
  }

  get searchParams() {
    if (!this.#params) {
      this.#params = new URLSearchParams();
      this.#refreshParams();
    }
    return this.#params;
  }

  get hash() {
    return this.#parts.fragment ? `#${this.#parts.fragment}` : '';
  }

  set hash(value) {
    this.#parts.fragment = value === '' ? null : escapeFragment(cleaned(value).replace(/^#/, ''));
  }

  toString() {
    return this.href;
  }

  [COMPARED]() {
    return this.href;
  }

  toJSON() {
    return this.href;
  }

  get [Symbol.toStringTag]() {
    return 'URL';
  }

  /** @type {(depth: number, options: object) => string | URL} */
  [Symbol.for('nodejs.util.inspect.custom')](depth, options) {
    if (depth < 0) return this;
    const fields = Object.fromEntries(SHOWN.map((name) => [name, Reflect.get(this, name)]));
    return `${this.constructor.name} ${inspect(fields, options)}`;
  }
}
withMissing(URL, 'URL', 'createObjectURL revokeObjectURL');
