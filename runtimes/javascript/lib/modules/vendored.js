// Loads the pinned packages that the driver uses, on first need and out of a cell's reach.

import { native } from '../native.js';
import { path } from '../node/path.js';
import { process } from '../node/process.js';
import { builtins } from './builtins.js';
import { readText } from './files.js';
import { withExtension } from './packages.js';

const FOLDER = '/usr/lib/belljar/vendor';

/** A cell may have declared its own `Map` or `Error`, which would shadow these. */
const GLOBALS = {
  ...{ Array, Boolean, Date, Error, Function, JSON, Map, Math, Number, Object, RegExp, Set },
  ...{ String, Symbol, TypeError, Uint8Array, Uint16Array, WeakMap, parseInt, process },
};
const WRAPPER = `(function (exports, require, module, __filename, __dirname, ${Object.keys(GLOBALS)}) { `;

/** @type {Map<string, {exports: any}>} */
let loaded = new Map();

/** @type {(stem: string, modules: typeof loaded, unneeded?: RegExp) => any} */
const load = (stem, modules, unneeded) => {
  const known = modules.get(stem);
  if (known) return known.exports;
  const file = withExtension(stem, ['', '.js', '/index.js']);
  if (!file) throw new Error(`Cannot find module '${stem}'`);
  const isNew = !modules.has(file);
  const module = modules.get(file) ?? { exports: {} };
  modules.set(stem, module).set(file, module);
  if (!isNew) return module.exports;
  const folder = path.dirname(file);
  /** @param {string} specifier */
  const require = (specifier) => {
    if (unneeded?.test(specifier)) return {};
    if (!specifier.startsWith('.')) return builtins.get(specifier);
    return load(path.resolve(folder, specifier), modules, unneeded);
  };
  const script = native.compileScript(`${WRAPPER}${readText(file)}\n})`, file);
  const body = native.promiseResult(native.evaluate(script)).value;
  body(module.exports, require, module, file, folder, ...Object.values(GLOBALS));
  return module.exports;
};

/**
 * @param {string} name A CommonJS file, from the folder of vendored packages.
 * @param {RegExp} [unneeded] What it requires but will not use.
 */
export function loadVendored(name, unneeded) {
  const stem = path.resolve(FOLDER, name);
  if (!loaded.has(stem)) {
    // Kept only once it is whole, since a timeout can stop it anywhere.
    const modules = new Map(loaded);
    load(stem, modules, unneeded);
    loaded = modules;
  }
  return loaded.get(stem)?.exports;
}
