// Runs a file as a program's main module.

import { native } from '../native.js';
import { path } from '../node/path.js';
import { process } from '../node/process.js';
import { Module, runBody, setMainModule } from './commonjs.js';
import { compileEsModule } from './esm.js';
import { packageFolders, readText } from './files.js';
import { compileCommonJs } from './format.js';

/** @type {(body: Function, file: string) => void} */
const runCommonJs = (body, file) => {
  const module = new Module('.', null);
  module.path = path.dirname(file);
  module.filename = file;
  module.paths = packageFolders(module.path);
  Module._cache[file] = module;
  setMainModule(module);
  Object.assign(process, { mainModule: module });
  runBody(body, module, file);
  module.loaded = true;
};

/**
 * Returns the promise for the event loop to await. A failure of any kind rejects it.
 * @param {string} entry As on Node's command line: it may lack its extension, or be a folder.
 * @param {string} [source] In place of the file's own text.
 * @returns {Promise<unknown>}
 */
export function runMain(entry, source) {
  try {
    const absolute = path.resolve(entry);
    const file = source === undefined ? Module._resolveFilename(absolute, null, true) : absolute;
    if (path.extname(file) === '.json') return Promise.resolve(void Module._load(file));
    const text = source?.replace(/^\ufeff/, '') ?? readText(file);
    const body = compileCommonJs(text, file);
    if (body) return Promise.resolve(runCommonJs(body, file));
    setMainModule(undefined);
    // From within a job, as in Node, so that its promises come before its ticks.
    return Promise.resolve().then(() => native.evaluate(compileEsModule(text, file)));
  } catch (error) {
    return Promise.reject(error);
  }
}
