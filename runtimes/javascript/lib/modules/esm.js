// The engine's hooks for `import`.
//
// The engine knows each module by a name. An ES module's is its real path, followed by the query
// and fragment that it was imported with. Anything else gets a stand-in, named `kind:target`.

import { codedError } from '../errors.js';
import { rememberSource } from '../listings.js';
import { native } from '../native.js';
import { path } from '../node/path.js';
import { fileHref } from '../node/url/file.js';
import { loadBuiltin } from './builtins.js';
import { Module } from './commonjs.js';
import { exportNames } from './export-names.js';
import { readText } from './files.js';
import { compileCommonJs, declaredFormat } from './format.js';
import { importedFile, locateImport } from './resolve-import.js';

/** @import { Compiled } from '../native.js' */

const SCRIPT_EXTENSIONS = ['.js', '.mjs', '.cjs', ''];
// Node 20 still takes this older keyword for `with`, and the engine does not.
const ASSERT_CLAUSE = /^(\s*(?:import|export)\b[^;'"`]*(['"])[^'"\n]*\2[ \t]*)assert(?=\s*\{)/gm;

/**
 * By name, for the modules that were imported with a query or fragment.
 * @type {Map<string, string>}
 */
const files = new Map();

/** @param {string} name */
const fileOf = (name) => files.get(name) ?? name;

/** @type {(file: string, type: string | undefined) => void} */
const checkType = (file, type) => {
  const extension = path.extname(file);
  const module = `Module "${fileHref(file)}"`;
  if (type !== undefined && type !== 'json') {
    const message = `Import attribute type "${type}" is unsupported`;
    throw codedError(TypeError, 'ERR_IMPORT_ASSERTION_TYPE_UNSUPPORTED', message);
  }
  if (extension === '.json') {
    if (type) return;
    const message = `${module} needs an import attribute of type "json"`;
    throw codedError(TypeError, 'ERR_IMPORT_ASSERTION_TYPE_MISSING', message);
  }
  if (!SCRIPT_EXTENSIONS.includes(extension)) {
    const message = `Unknown file extension "${extension}" for ${file}`;
    throw codedError(TypeError, 'ERR_UNKNOWN_FILE_EXTENSION', message);
  }
  if (type) {
    const message = `${module} is not of type "json"`;
    throw codedError(TypeError, 'ERR_IMPORT_ASSERTION_TYPE_FAILED', message);
  }
};

/** @param {string} file */
function isEsModule(file) {
  if (native.describeModule(file)) return true;
  if (native.describeModule(`commonjs:${file}`)) return false;
  const format = declaredFormat(file);
  return format ? format === 'module' : !compileCommonJs(readText(file), file);
}

/** @type {(specifier: string, importer: string, attributes?: {type?: string}) => string} */
export const resolveModule = (specifier, importer, attributes) => {
  const url = locateImport(specifier, fileOf(importer));
  if (url.protocol === 'node:' || url.protocol === 'marked:') return url.href;
  const file = importedFile(url, fileOf(importer));
  checkType(file, attributes?.type);
  if (attributes?.type) return `json:${file}`;
  if (!isEsModule(file)) return `commonjs:${file}`;
  const name = file + url.search + url.hash;
  if (name !== file) files.set(name, file);
  return name;
};

/**
 * A module whose default export is what `load` returns, and whose others are members of that.
 * @type {(name: string, members: string[], load: () => unknown) => Compiled}
 */
const standIn = (name, members, load) => {
  const lines = [...new Set(members)]
    .filter((member) => member !== 'default')
    .map((member) => JSON.stringify(member))
    .map((key, index) => `const $${index} = $?.[${key}]; export { $${index} as ${key} };`);
  const source = `const $ = import.meta.load(); export default $; ${lines.join('')}`;
  const module = native.compileModule(source, name);
  native.importMeta(module).load = load;
  return module;
};

/**
 * Hidden functions are the missing ones, which fail when called rather than when imported.
 * @param {object} exports
 */
const builtinMembers = (exports) =>
  Object.entries(Object.getOwnPropertyDescriptors(exports))
    .filter(([, member]) => member.enumerable || typeof member.value === 'function')
    .map(([key]) => key);

/** @type {(source: string, name: string) => Compiled} */
export const compileEsModule = (source, name) => {
  const filename = fileOf(name);
  rememberSource(name, source);
  const accepted = /['"][ \t]*assert\s*\{/.test(source)
    ? source.replace(ASSERT_CLAUSE, '$1with  ')
    : source;
  const module = native.compileModule(accepted, name);
  Object.assign(native.importMeta(module), {
    dirname: path.dirname(filename),
    filename,
    resolve: (/** @type {unknown} */ specifier) => locateImport(`${specifier}`, filename).href,
    url: fileHref(filename) + name.slice(filename.length),
  });
  return module;
};

/** @param {string} name As `resolveModule` gave it. */
export function loadModule(name) {
  if (name.startsWith('/')) return compileEsModule(readText(fileOf(name)), name);
  const [kind] = name.split(':', 1);
  const target = name.slice(kind.length + 1);
  if (kind === 'node') {
    const exports = loadBuiltin(name);
    return standIn(name, builtinMembers(exports), () => exports);
  }
  if (kind === 'marked') {
    const from = `from ${JSON.stringify(target)};`;
    const source = `export * ${from} export { default } ${from} export const __esModule = true;`;
    return native.compileModule(source, name);
  }
  return standIn(name, kind === 'json' ? [] : exportNames(target), () => Module._load(target));
}
