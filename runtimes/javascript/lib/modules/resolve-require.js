// Finds the file that `require` means.

import { codedError } from '../errors.js';
import { realPath } from '../node/fs/calls.js';
import { path } from '../node/path.js';
import { process } from '../node/process.js';
import { sourceOf } from '../typescript/resolve.js';
import { isBuiltin } from './builtins.js';
import { BUILT_IN_PACKAGES, isFile, isFolder, isPathSpecifier, packageFolders } from './files.js';
import { resolveExports, resolveImports } from './package-maps.js';
import {
  enclosingPackage,
  mainFile,
  packageAt,
  splitSpecifier,
  withExtension,
} from './packages.js';

/** @typedef {(specifier: string, folder: string, extensions: string[]) => string | undefined} Finder */

/** @param {string} message */
export const moduleNotFound = (message) => codedError(Error, 'MODULE_NOT_FOUND', message);

/** @param {string} file */
function existing(file) {
  if (isFile(file)) return file;
  throw moduleNotFound(`Cannot find module '${file}'`);
}

/** @param {string} folder */
export const searchedFolders = (folder) => [
  ...packageFolders(folder),
  ...String(process.env.NODE_PATH ?? '')
    .split(':')
    .filter(Boolean)
    .map((it) => path.resolve(it)),
];

/** @type {Finder} */
const findPath = (specifier, folder, extensions) => {
  const target = path.resolve(folder, specifier);
  const namesFolder = /(?:^|\/)\.{0,2}$/.test(specifier);
  const file = namesFolder
    ? undefined
    : (withExtension(target, ['', ...extensions]) ?? sourceOf(target));
  if (file || !isFolder(target)) return file;
  const found = mainFile(target, extensions);
  const main = packageAt(target)?.main;
  if (found || typeof main !== 'string' || !main) return found;
  const advice = 'Please verify that the package.json has a valid "main" entry';
  throw moduleNotFound(`Cannot find module '${path.resolve(target, main)}'. ${advice}`);
};

/** @type {Finder} */
const findPackage = (specifier, folder, extensions) => {
  const request = /** @type {const} */ ({ condition: 'require' });
  const own = enclosingPackage(folder);
  if (specifier.startsWith('#') && own?.imports) {
    specifier = resolveImports(own, specifier, request);
    if (specifier.startsWith('/')) return existing(specifier);
    if (isBuiltin(specifier)) return specifier;
  }
  const [name, subpath] = splitSpecifier(specifier);
  if (own?.exports && own.name === name) return existing(resolveExports(own, subpath, request));
  for (const holder of [...searchedFolders(folder), BUILT_IN_PACKAGES]) {
    if (!isFolder(holder)) continue;
    const owner = packageAt(path.join(holder, name));
    if (owner?.exports) return existing(resolveExports(owner, subpath, request));
    const file = findPath(specifier, holder, extensions);
    if (file) return file;
  }
  return undefined;
};

/**
 * A real path, or the name of a built-in module.
 * @type {Finder}
 */
export const findRequired = (specifier, folder, extensions) => {
  if (isBuiltin(specifier)) return specifier;
  const find = isPathSpecifier(specifier) ? findPath : findPackage;
  const found = find(specifier, folder, extensions);
  return found?.startsWith('/') ? realPath(found, 'realpath') : found;
};
