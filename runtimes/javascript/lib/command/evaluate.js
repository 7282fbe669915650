// Runs or checks code that comes from the command line or from standard input.

import { codedError } from '../errors.js';
import { defineGlobals } from '../globals.js';
import { rememberSource } from '../listings.js';
import { Module, requireFor } from '../modules/commonjs.js';
import { compileEsModule } from '../modules/esm.js';
import { packageFolders } from '../modules/files.js';
import { compileCommonJs, MODULE_SYNTAX } from '../modules/format.js';
import { native, PromiseState } from '../native.js';
import { console } from '../node/console.js';
import { path } from '../node/path.js';
import { isTypeScript } from '../typescript/resolve.js';
import { translateFile } from '../typescript/translate.js';

export { defineBuiltinGlobals } from '../modules/builtins.js';

/**
 * @typedef {object} Snippet
 * @property {string} source
 * @property {'[eval]' | '[stdin]'} name
 * @property {string | undefined} type `--input-type`
 */

/**
 * Gives undefined for an ES module.
 * @param {Snippet} snippet
 */
function compileScript({ source, name, type }) {
  if (type === 'module') return undefined;
  const translation = isTypeScript(name) ? translateFile(source, name, undefined) : undefined;
  if (translation?.format === 'module') return undefined;
  rememberSource(name, source, 0, translation);
  try {
    return native.compileScript(translation?.code ?? source, name);
  } catch (error) {
    if (!type && error instanceof SyntaxError && MODULE_SYNTAX.test(source)) return undefined;
    throw error;
  }
}

/** @param {string} name */
function defineCommonJsGlobals(name) {
  const module = new Module(name);
  module.filename = path.resolve(name);
  module.paths = packageFolders('.');
  const { exports } = module;
  defineGlobals({ module, exports, require: requireFor(module), __filename: name, __dirname: '.' });
}

/** @type {(snippet: Snippet, prints: boolean) => Promise<unknown>} */
export const evaluate = (snippet, prints) => {
  const script = compileScript(snippet);
  if (script === undefined) {
    if (prints) {
      throw codedError(Error, 'ERR_EVAL_ESM_CANNOT_PRINT', '--print cannot be used with ESM input');
    }
    const name = path.resolve(isTypeScript(snippet.name) ? '[eval1].mts' : '[eval1]');
    return Promise.resolve().then(() => native.evaluate(compileEsModule(snippet.source, name)));
  }
  defineCommonJsGlobals(snippet.name);
  const finished = native.evaluate(script);
  if (!prints) return finished;
  /** @param {any} result */
  const show = (result) => console.log(result.value);
  if (native.promiseState(finished) !== PromiseState.fulfilled) return finished.then(show);
  return Promise.resolve(show(native.promiseResult(finished)));
};

/** @type {(source: string, name: string) => void} */
const checkModule = (source, name) => {
  // The engine loads a module's imports as it compiles it, and they are not being checked.
  native.hooks.resolveModule = () => 'node:os';
  compileEsModule(source, name);
};

/** @param {Snippet} snippet */
export function checkSnippet(snippet) {
  if (compileScript(snippet) === undefined) checkModule(snippet.source, snippet.name);
}

/** @type {(source: string, file: string) => void} */
export const checkFile = (source, file) => {
  if (!compileCommonJs(source, file)) checkModule(source, file);
};
