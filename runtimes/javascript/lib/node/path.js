// `path`, for POSIX.

import { requireType, withMissing } from '../errors.js';
import { currentDirectory } from './fs/calls.js';
import { windowsPaths } from './path-windows.js';

/** @param {string} text */
const checked = (text) => {
  requireType(text, 'string', 'path');
  return text;
};

/** @param {string} text */
const isAbsolute = (text) => checked(text).startsWith('/');

/**
 * The names in a path, with `.` and `..` worked out.
 * @param {string} text
 */
function segments(text) {
  const names = [];
  for (const name of text.split('/')) {
    if (name === '' || name === '.') continue;
    if (name !== '..') names.push(name);
    else if (names.length > 0 && names.at(-1) !== '..') names.pop();
    else if (!text.startsWith('/')) names.push(name);
  }
  return names;
}

/** @param {string} text */
function normalize(text) {
  const root = isAbsolute(text) ? '/' : '';
  const normal = root + segments(text).join('/') || '.';
  return text.endsWith('/') && normal !== '/' ? `${normal}/` : normal;
}

/** @param {string[]} parts */
const join = (...parts) => normalize(parts.filter(checked).join('/'));

/** @param {string[]} parts */
function resolve(...parts) {
  const all = parts.findLastIndex(isAbsolute) < 0 ? [currentDirectory(), ...parts] : parts;
  return `/${segments(all.slice(all.findLastIndex(isAbsolute)).join('/')).join('/')}`;
}

/** @type {(from: string, to: string) => string} */
const relative = (from, to) => {
  const [start, end] = [from, to].map((text) => segments(resolve(text)));
  let shared = 0;
  while (shared < start.length && start[shared] === end[shared]) shared++;
  return [...start.slice(shared).fill('..'), ...end.slice(shared)].join('/');
};

/** @param {string} text */
function parse(text) {
  const root = isAbsolute(text) ? '/' : '';
  const trimmed = text.replace(/\/+$/, '');
  const slash = trimmed.lastIndexOf('/');
  const base = trimmed.slice(slash + 1);
  const dot = base.lastIndexOf('.');
  const ext = dot > 0 && base !== '..' ? base.slice(dot) : '';
  const dir = slash > 0 ? trimmed.slice(0, slash) : root;
  return { root, dir, base, ext, name: base.slice(0, base.length - ext.length) };
}

/** @param {Partial<ReturnType<typeof parse>>} parts */
function format(parts) {
  requireType(parts, 'object', 'pathObject');
  const { root, name = '', ext = '' } = parts;
  const base = parts.base || name + (ext && !ext.startsWith('.') ? `.${ext}` : ext);
  const dir = parts.dir || root;
  if (!dir) return base;
  return dir === root ? dir + base : `${dir}/${base}`;
}

/** @type {(text: string, suffix?: string) => string} */
const basename = (text, suffix) => {
  const { base } = parse(text);
  if (suffix === text) return '';
  return suffix && base !== suffix && base.endsWith(suffix) ? base.slice(0, -suffix.length) : base;
};

const posix = {
  sep: '/',
  delimiter: ':',
  basename,
  dirname: (/** @type {string} */ text) => parse(text).dir || '.',
  extname: (/** @type {string} */ text) => parse(text).ext,
  format,
  isAbsolute,
  join,
  normalize,
  parse,
  relative,
  resolve,
  toNamespacedPath: (/** @type {string} */ text) => text,
};
const win32 = windowsPaths(posix);
for (const flavour of [posix, win32])
  withMissing(Object.assign(flavour, { posix, win32 }), 'path', 'matchesGlob');

export const path = /** @type {typeof posix & {win32: object}} */ (posix);
