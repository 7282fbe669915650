// Finds the file that `import` means. It guesses no extension or index file, but for TypeScript.

import { codedError } from '../errors.js';
import { currentDirectory, realPath } from '../node/fs/calls.js';
import { path } from '../node/path.js';
import { fileHref, fileURLToPath } from '../node/url/file.js';
import { URL } from '../node/url/url.js';
import { findFromTypeScript, isTypeScript, sourceOf } from '../typescript/resolve.js';
import { isBuiltin } from './builtins.js';
import { BUILT_IN_PACKAGES, isFile, isFolder, isPathSpecifier, packageFolders } from './files.js';
import { resolveExports, resolveImports } from './package-maps.js';
import { enclosingPackage, mainFile, packageAt, splitSpecifier } from './packages.js';

/** @type {(what: string, importer: string) => Error} */
const notFound = (what, importer) =>
  codedError(Error, 'ERR_MODULE_NOT_FOUND', `Cannot find ${what} imported from ${importer}`);

/** @type {(specifier: string, folder: string, importer: string) => string} */
const findPackage = (specifier, folder, importer) => {
  const request = /** @type {const} */ ({ condition: 'import', importer });
  const [name, subpath] = splitSpecifier(specifier);
  const own = enclosingPackage(folder);
  if (own?.exports && own.name === name) return resolveExports(own, subpath, request);
  const root = [...packageFolders(folder), BUILT_IN_PACKAGES]
    .map((holder) => path.join(holder, name))
    .find(isFolder);
  if (!root || !name) throw notFound(`package '${name}'`, importer);
  const owner = packageAt(root);
  if (owner?.exports) return resolveExports(owner, subpath, request);
  if (subpath !== '.') {
    return (
      (isTypeScript(importer) && findFromTypeScript(subpath, root)) || path.join(root, subpath)
    );
  }
  const main = mainFile(root, ['.js', '.json']);
  if (main) return main;
  throw notFound(`package '${path.resolve(root, String(owner?.main ?? 'index.js'))}'`, importer);
};

/**
 * The URL of a module, which may not exist.
 * @param {string} specifier
 * @param {string} importer A file, or the name of code that has none and imports from the working folder.
 * @returns {URL}
 */
export function locateImport(specifier, importer) {
  const folder = importer.startsWith('/') ? path.dirname(importer) : currentDirectory();
  if (specifier.startsWith('#')) {
    const request = /** @type {const} */ ({ condition: 'import', importer });
    specifier = resolveImports(enclosingPackage(folder), specifier, request);
    if (specifier.startsWith('/')) return new URL(fileHref(specifier));
  }
  const guessed =
    isTypeScript(importer) && !isBuiltin(specifier) && findFromTypeScript(specifier, folder);
  if (guessed) return new URL(fileHref(guessed));
  if (isPathSpecifier(specifier)) return new URL(specifier, fileHref(path.join(folder, '/')));
  if (isBuiltin(specifier)) return new URL(specifier.replace(/^(?:node:)?/, 'node:'));
  return URL.parse(specifier) ?? new URL(fileHref(findPackage(specifier, folder, importer)));
}

/**
 * The real path of the file at a URL.
 * @type {(url: URL, importer: string) => string}
 */
export const importedFile = (url, importer) => {
  if (url.protocol !== 'file:') {
    const message = `Only file: and node: URLs can be imported. Received protocol '${url.protocol}'`;
    throw codedError(Error, 'ERR_UNSUPPORTED_ESM_URL_SCHEME', message);
  }
  const file = fileURLToPath(url);
  const found = isFile(file) ? file : sourceOf(file);
  if (found) return realPath(found, 'realpath');
  if (!isFolder(file)) throw notFound(`module '${file}'`, importer);
  const problem = `Directory import '${file}' is not supported resolving ES modules`;
  throw codedError(Error, 'ERR_UNSUPPORTED_DIR_IMPORT', `${problem} imported from ${importer}`);
};
