// `require`, and the `Module` that `node:module` is.

import { invalidValue, requireType, unavailable, withMissing } from '../errors.js';
import { currentDirectory, realPath } from '../node/fs/calls.js';
import { path } from '../node/path.js';
import { fileURLToPath } from '../node/url/file.js';
import { findFromTypeScript, isTypeScript } from '../typescript/resolve.js';
import { builtins, isBuiltin, loadBuiltin } from './builtins.js';
import { isPathSpecifier, packageFolders, readJson, readText } from './files.js';
import { compileCommonJs } from './format.js';
import { requireEsModule } from './namespaces.js';
import { findRequired, moduleNotFound, searchedFolders } from './resolve-require.js';

/** @type {Module | undefined} */
let mainModule;

/** @param {Module | undefined} module */
export function setMainModule(module) {
  mainModule = module;
}

/** A cell that is stopped skips `finally`, and so leaves half-run modules in the cache. */
export function forgetUnfinishedModules() {
  for (const [file, module] of Object.entries(Module._cache)) {
    if (module instanceof Module && !module.loaded) delete Module._cache[file];
  }
}

/** @param {Module | null} [module] */
const folderOf = (module) =>
  module?.filename ? path.dirname(module.filename) : currentDirectory();

/** @type {(module?: Module | null) => string[]} */
const requireStack = (module) =>
  module?.filename ? [module.filename, ...requireStack(module.parent)] : [];

/** The members with an underscore are Node's own hooks, which packages replace. */
export class Module {
  /** @type {Record<string, Module>} */
  static _cache = Object.create(null);

  /** @type {Record<string, (module: Module, file: string) => void>} */
  static _extensions = Object.assign(Object.create(null), {
    '.js': (/** @type {Module} */ module, /** @type {string} */ file) => {
      module._compile(readText(file), file);
    },
    '.json': (/** @type {Module} */ module, /** @type {string} */ file) => {
      module.exports = readJson(file);
    },
    '.node': (/** @type {Module} */ _, /** @type {string} */ file) => {
      throw unavailable(`The native addon ${file}`);
    },
  });

  static _nodeModulePaths = packageFolders;
  static Module = Module;
  static isBuiltin = isBuiltin;
  /** @type {string[]} */
  static builtinModules = [];

  #parent;

  /**
   * @param {string} id
   * @param {Module | null} [parent]
   */
  constructor(id = '', parent) {
    this.id = id;
    this.path = path.dirname(id);
    /** @type {any} */
    this.exports = {};
    /** @type {string | null} */
    this.filename = null;
    this.loaded = false;
    /** @type {Module[]} */
    this.children = [];
    /** @type {string[]} */
    this.paths = [];
    this.#parent = parent;
  }

  get parent() {
    return this.#parent;
  }

  /** @param {unknown} location */
  static createRequire(location) {
    const isPath = typeof location === 'string' && location.startsWith('/');
    if (!isPath && !String(location).startsWith('file:')) throw invalidValue('filename', location);
    const file = isPath ? location : fileURLToPath(location);
    const module = new Module(file);
    module.filename = file.endsWith('/') ? `${file}noop.js` : file;
    return requireFor(module);
  }

  /** @type {(request: string, parent?: Module | null, isMain?: boolean, options?: {paths?: string[]}) => string} */
  static _resolveFilename(request, parent, _isMain, options) {
    const isFromTypeScript = isTypeScript(parent?.filename ?? '') && !isBuiltin(request);
    const extensions = [...Object.keys(Module._extensions), '.ts', '.tsx'];
    for (const folder of options?.paths ?? [folderOf(parent)]) {
      const guessed = isFromTypeScript && findFromTypeScript(request, path.resolve(folder));
      if (guessed) return realPath(guessed, 'realpath');
      const file = findRequired(request, path.resolve(folder), extensions);
      if (file) return file;
    }
    const stack = requireStack(parent);
    const trail = stack.length > 0 ? ['\nRequire stack:', ...stack].join('\n- ') : '';
    const error = moduleNotFound(`Cannot find module '${request}'${trail}`);
    throw Object.assign(error, { requireStack: stack });
  }

  /** @type {(request: string, parent?: Module | null) => any} */
  static _load(request, parent) {
    if (request.startsWith('node:')) return loadBuiltin(request);
    const file = Module._resolveFilename(request, parent, false);
    const cached = Module._cache[file];
    if (!cached && isBuiltin(file)) return loadBuiltin(file);
    const module = cached ?? new Module(file, parent);
    if (parent && !parent.children.includes(module)) parent.children.push(module);
    if (cached) return cached.exports;
    Module._cache[file] = module;
    try {
      module.load(file);
    } finally {
      if (!module.loaded) {
        delete Module._cache[file];
        if (parent) parent.children = parent.children.filter((child) => child !== module);
      }
    }
    return module.exports;
  }

  /** @param {string} file */
  load(file) {
    this.filename = file;
    this.paths = packageFolders(path.dirname(file));
    (Module._extensions[path.extname(file)] ?? Module._extensions['.js'])(this, file);
    this.loaded = true;
  }

  /** @param {string} id */
  require(id) {
    requireType(id, 'string', 'id');
    if (id === '') throw invalidValue('id', id);
    return Module._load(id, this);
  }

  /** @type {(source: string, file: string) => void} */
  _compile(source, file) {
    const body = compileCommonJs(source, file);
    if (body) runBody(body, this, file);
    else this.exports = requireEsModule(file);
  }
}
withMissing(Module, 'module', 'SourceMap findSourceMap register syncBuiltinESMExports');
builtins.set('module', Module);
Module.builtinModules = [...builtins.keys()].filter((name) => !name.startsWith('node:')).sort();

/** @type {(body: Function, module: Module, file: string) => void} */
export const runBody = (body, module, file) => {
  body.call(module.exports, module.exports, requireFor(module), module, file, path.dirname(file));
};

/** @param {Module} module */
export function requireFor(module) {
  /** @param {string} id */
  const require = (id) => module.require(id);
  /** @type {(request: string, options?: {paths?: string[]}) => string} */
  const resolve = (request, options) => {
    requireType(request, 'string', 'request');
    return Module._resolveFilename(request, module, false, options);
  };
  /** @param {string} request */
  const paths = (request) => {
    if (isBuiltin(request)) return null;
    return isPathSpecifier(request) ? [folderOf(module)] : searchedFolders(folderOf(module));
  };
  return Object.assign(require, {
    resolve: Object.assign(resolve, { paths }),
    main: mainModule,
    extensions: Module._extensions,
    cache: Module._cache,
  });
}
