// Packages: their `package.json`, and the file that it names as the main one.

import { native } from '../native.js';
import { path } from '../node/path.js';
import { ancestors, isFile, readJson } from './files.js';

/**
 * @typedef {object} Package
 * @property {string} folder
 * @property {string} file Its `package.json`.
 * @property {unknown} name
 * @property {unknown} main
 * @property {unknown} type
 * @property {any} exports
 * @property {any} imports
 */

/**
 * Checked against the file on each use, since a context outlives edits to it.
 * @type {Map<string, {version: string, found: Package}>}
 */
const known = new Map();

/** @type {(folder: string) => Package | undefined} */
export const packageAt = (folder) => {
  const file = path.join(folder, 'package.json');
  const stat = native.stat(file, true);
  if (typeof stat === 'number') return undefined;
  const [, , , inode, , size, , modified] = stat;
  const version = `${inode} ${size} ${modified}`;
  const cached = known.get(file);
  if (cached?.version === version) return cached.found;
  const { name, main, type, exports, imports } = readJson(file) ?? {};
  const found = { folder, file, name, main, type, exports: exports ?? undefined, imports };
  known.set(file, { version, found });
  return found;
};

/** @param {string} folder */
export function enclosingPackage(folder) {
  for (const ancestor of ancestors(folder)) {
    if (path.basename(ancestor) === 'node_modules') break;
    const found = packageAt(ancestor);
    if (found) return found;
  }
  return undefined;
}

/**
 * As in `exports`, the subpath is `.` or begins with `./`.
 * @type {(specifier: string) => [name: string, subpath: string]}
 */
export const splitSpecifier = (specifier) => {
  const name = specifier.split('/', specifier.startsWith('@') ? 2 : 1).join('/');
  return [name, `.${specifier.slice(name.length)}`];
};

/** @type {(stem: string, extensions: string[]) => string | undefined} */
export const withExtension = (stem, extensions) =>
  extensions.map((extension) => stem + extension).find(isFile);

/**
 * The file that stands for a folder without `exports`.
 * @type {(folder: string, extensions: string[]) => string | undefined}
 */
export const mainFile = (folder, extensions) => {
  const main = packageAt(folder)?.main;
  const named = typeof main === 'string' && main ? path.resolve(folder, main) : undefined;
  return (
    (named && withExtension(named, ['', ...extensions])) ??
    (named && withExtension(`${named}/index`, extensions)) ??
    withExtension(path.join(folder, 'index'), extensions)
  );
};
