// The engine's hooks for `import`.
//
// The engine knows each module by a name. An ES module's is its real path, followed by the query
// and fragment that it was imported with. Anything else gets a stand-in, named `kind:target`.

import { codedError } from '../errors.js';
import { lastSourceWith, rememberSource } from '../listings.js';
import { native } from '../native.js';
import { path } from '../node/path.js';
import { fileHref } from '../node/url/file.js';
import { isTypeScript } from '../typescript/resolve.js';
import { loadBuiltin } from './builtins.js';
import { Module } from './commonjs.js';
import { exportNames } from './export-names.js';
import { readText } from './files.js';
import { asJavaScript, compileCommonJs, declaredFormat } from './format.js';
import { importedFile, locateImport } from './resolve-import.js';

/** @import { Compiled } from '../native.js' */

const SCRIPT_EXTENSIONS = ['.js', '.mjs', '.cjs', ''];
// Node 20 still takes this older keyword for `with`, and the engine does not.
const ASSERT_CLAUSE = /^(\s*(?:import|export)\b[^;'"`]*(['"])[^'"\n]*\2[ \t]*)assert(?=\s*\{)/gm;
// The engine does not say which file made a function from text, so that is found by its source.
const EVALUATED = '<input>';
const EVALUATED_IMPORT = /\b(?:Function|eval)\)?\([^()]{0,80}\bimport\(/;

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
  if (!SCRIPT_EXTENSIONS.includes(extension) && !isTypeScript(file)) {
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
  const format = isTypeScript(file)
    ? asJavaScript(readText(file), file).format
    : declaredFormat(file);
  return format ? format === 'module' : !compileCommonJs(readText(file), file);
}

/** @type {(specifier: string, importer: string, attributes?: {type?: string}) => string} */
export const resolveModule = (specifier, importer, attributes) => {
  if (importer === EVALUATED) importer = lastSourceWith(EVALUATED_IMPORT) ?? importer;
  const url = locateImport(specifier, fileOf(importer));
  if (url.protocol === 'node:' || url.protocol === 'marked:') return url.href;
  const file = importedFile(url, fileOf(importer));
  const isImpliedJson = isTypeScript(fileOf(importer)) && file.endsWith('.json');
  const type = attributes?.type ?? (isImpliedJson ? 'json' : undefined);
  checkType(file, type);
  if (type) return `json:${file}`;
  if (!isEsModule(file)) return `commonjs:${file}`;
  const name = file + url.search + url.hash;
  if (name !== file) files.set(name, file);
  return name;
};

/**
 * Calls `update` whenever an exported variable is assigned.
 * @type {(exports: any, key: string, update: (value: unknown) => void) => void}
 */
const follow = (exports, key, update) => {
  const member = exports?.__esModule && Object.getOwnPropertyDescriptor(exports, key);
  if (!member?.writable || !member.configurable || typeof member.value === 'function') return;
  let { value } = member;
  const set = (/** @type {unknown} */ next) => update((value = next));
  Object.defineProperty(exports, key, { get: () => value, set });
};

/**
 * A module whose default export is what `load` returns, and whose others are members of that.
 * One that was an ES module before it was translated has its own default, and live exports.
 * @type {(name: string, members: string[], load: () => unknown, wasTranslated?: boolean) => Compiled}
 */
const standIn = (name, members, load, wasTranslated = false) => {
  const lines = [...new Set(members)]
    .filter((member) => member !== 'default')
    .map((member) => JSON.stringify(member))
    .map((key, index) => {
      const following = wasTranslated
        ? `import.meta.follow($, ${key}, (it) => $${index} = it);`
        : '';
      return `let $${index} = $?.[${key}]; export { $${index} as ${key} }; ${following}`;
    });
  const main = wasTranslated ? '$?.__esModule ? $.default : $' : '$';
  const source = `const $ = import.meta.load(); export default ${main}; ${lines.join('')}`;
  const module = native.compileModule(source, name);
  Object.assign(native.importMeta(module), { load, follow });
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
  const generated = isTypeScript(filename) ? asJavaScript(source, filename) : undefined;
  const code = generated?.code ?? source;
  rememberSource(name, source, 0, generated);
  const accepted = /['"][ \t]*assert\s*\{/.test(code)
    ? code.replace(ASSERT_CLAUSE, '$1with  ')
    : code;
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
  const members = kind === 'json' ? [] : exportNames(target);
  return standIn(name, members, () => Module._load(target), isTypeScript(target));
}
