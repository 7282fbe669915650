// What finding a module needs from the file tree.

import { native } from '../native.js';
import { FileType } from '../node/fs/calls.js';
import { readFile } from '../node/fs/contents.js';
import { path } from '../node/path.js';

/** Packages that are found after every `node_modules`, and so need no install. */
export const BUILT_IN_PACKAGES = '/usr/lib/belljar/node_modules';

/** @param {string} file */
function typeOf(file) {
  const stat = file.includes('\0') ? -1 : native.stat(file, true);
  return typeof stat === 'number' ? undefined : stat[0];
}

/** @param {string} file */
export const isFile = (file) => typeOf(file) === FileType.file;

/** @param {string} file */
export const isFolder = (file) => typeOf(file) === FileType.directory;

/** @param {string | number} file */
export const readText = (file) => String(readFile(file, 'utf8')).replace(/^\ufeff/, '');

/** @param {string} file */
export function readJson(file) {
  try {
    return JSON.parse(readText(file));
  } catch (error) {
    throw error instanceof SyntaxError ? new SyntaxError(`${file}: ${error.message}`) : error;
  }
}

/**
 * The folder itself, then each that holds it.
 * @type {(folder: string) => string[]}
 */
export const ancestors = (folder) =>
  folder === '/' ? [folder] : [folder, ...ancestors(path.dirname(folder))];

/** @param {string} folder */
export const packageFolders = (folder) =>
  ancestors(path.resolve(folder))
    .filter((it) => path.basename(it) !== 'node_modules')
    .map((it) => path.join(it, 'node_modules'));

/** @param {string} specifier */
export const isPathSpecifier = (specifier) => /^(?:\/|\.\.?(?:\/|$))/.test(specifier);
