// Which files are TypeScript, and the looser rules by which they name each other.

import { isFile, isFolder, isPathSpecifier } from '../modules/files.js';
import { mainFile, withExtension } from '../modules/packages.js';
import { path } from '../node/path.js';
import { mappedPaths } from './config.js';

const GUESSED = ['.ts', '.tsx', '.js', '.jsx', '.json'];

/** @type {Record<string, string[] | undefined>} */
const SOURCES = { '.js': ['.ts', '.tsx'], '.jsx': ['.tsx'], '.mjs': ['.mts'], '.cjs': ['.cts'] };

/**
 * The cells and scripts that were sent as TypeScript, whatever their names.
 * @type {Set<string>}
 */
export const sentAsTypeScript = new Set();

/**
 * JSX takes the same path.
 * @param {string} name
 */
export const isTypeScript = (name) =>
  /\.(?:[cm]?ts|[jt]sx)$/.test(name) || sentAsTypeScript.has(name);

/**
 * The TypeScript that a JavaScript file would be compiled from.
 * @param {string} file
 */
export function sourceOf(file) {
  const extension = path.extname(file);
  return withExtension(file.slice(0, file.length - extension.length), SOURCES[extension] ?? []);
}

/**
 * The source comes first, since what `tsc` left beside it may be stale.
 * @param {string} target
 */
const findAt = (target) =>
  sourceOf(target) ??
  (isFile(target) ? target : withExtension(target, GUESSED)) ??
  (isFolder(target) ? mainFile(target, GUESSED) : undefined);

/**
 * The file that TypeScript in `folder` means, unless it means a package.
 * @type {(specifier: string, folder: string) => string | undefined}
 */
export const findFromTypeScript = (specifier, folder) => {
  if (!isPathSpecifier(specifier)) return mappedPaths(specifier, folder).map(findAt).find(Boolean);
  const namesFolder = /(?:^|\/)\.{0,2}$/.test(specifier);
  const target = path.resolve(folder, specifier);
  return namesFolder ? mainFile(target, GUESSED) : findAt(target);
};
