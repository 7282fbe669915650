// Reads the tables that set-up lays out, each when it is first needed. intl.toml lists them.

import { isFile, readText } from '../modules/files.js';
import { readFile } from '../node/fs/contents.js';

const FOLDER = '/usr/lib/intl';

/**
 * Remembers what `make` gives for each key, and starts afresh after `limit` keys.
 * @template K, V
 * @param {(key: K) => V} make
 * @returns {(key: K) => V}
 */
export function remembered(make, limit = 1000) {
  const known = new Map();
  return (key) => {
    let value = known.get(key);
    if (value !== undefined) return value;
    if (known.size >= limit) known.clear();
    known.set(key, (value = make(key)));
    return value;
  };
}

/** @param {string} path */
export const hasFile = (path) => isFile(`${FOLDER}/${path}`);

/** @param {string} path */
export function readBinary(path) {
  const bytes = /** @type {Uint8Array} */ (readFile(`${FOLDER}/${path}`));
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** @param {string} name */
const readTable = (name) => readText(`${FOLDER}/${name}.json`);

/** @type {(name: string) => any} */
export const table = remembered((name) => JSON.parse(readTable(name)));

const tableText = remembered(readTable);

/**
 * One string from a large, flat table, which would cost far more to parse than to search.
 * @type {(name: string, key: string) => string | undefined}
 */
export const findIn = (name, key) => {
  const [text, label] = [tableText(name), `"${key}":"`];
  const start = text.indexOf(label) + label.length;
  return start < label.length ? undefined : text.slice(start, text.indexOf('"', start));
};

/** @type {(object: any, key: string) => any} */
export const own = (object, key) => (Object.hasOwn(object, key) ? object[key] : undefined);

/** @type {(base: any, patch: any) => any} */
const patched = (base, patch) => {
  if (typeof base !== 'object' || typeof patch !== 'object') return patch;
  const result = { ...base };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else result[key] = patched(base[key], value);
  }
  return result;
};

/** @type {(path: string) => any} */
const tableAt = remembered((path) => {
  const [name, locale] = path.split('/');
  const parent = table('locales')[locale];
  const inherited = parent ? localeTable(name, parent) : {};
  return hasFile(`${path}.json`) ? patched(inherited, JSON.parse(readTable(path))) : inherited;
}, 64);

/** @type {(name: string, locale: string) => any} */
export const localeTable = (name, locale) => tableAt(`${name}/${locale}`);

/**
 * The entry for a locale, or else for the longest start of it.
 * @type {(entries: any, locale: string) => any}
 */
export const entryFor = (entries, locale) =>
  own(entries, locale) ??
  (locale.includes('-') ? entryFor(entries, locale.slice(0, locale.lastIndexOf('-'))) : undefined);
