// The names that a cell finds without declaring them.

import { display } from './display.js';
import { completeEngine } from './engine.js';
import { Module, requireFor, setMainModule } from './modules/commonjs.js';
import { bufferModule } from './node/buffer-module.js';
import { Buffer } from './node/buffer.js';
import { console } from './node/console.js';
import { performance } from './node/performance.js';
import { process } from './node/process.js';
import { TextDecoder, TextEncoder } from './node/text-coding.js';
import { queueMicrotask, timers } from './node/timers.js';
import { URLSearchParams } from './node/url/search-params.js';
import { URL } from './node/url/url.js';
import { installWebGlobals } from './node/web/globals.js';

/** @param {Record<string, unknown>} values */
export function defineGlobals(values) {
  for (const [name, value] of Object.entries(values)) {
    Reflect.defineProperty(globalThis, name, { value, writable: true, configurable: true });
  }
}

export function installGlobals() {
  // Having no file, it requires from the working folder.
  const cellModule = new Module('.', null);
  setMainModule(cellModule);
  defineGlobals({
    ...timers,
    Buffer,
    TextDecoder,
    TextEncoder,
    URL,
    URLSearchParams,
    atob: bufferModule.atob,
    btoa: bufferModule.btoa,
    console,
    display,
    performance,
    process,
    queueMicrotask,
    require: requireFor(cellModule),
    global: globalThis,
    module: cellModule,
    exports: cellModule.exports,
  });
  installWebGlobals();
  completeEngine(globalThis);
}

/** A CommonJS file has its own of these, and an ES module must find none. */
export function removeCellGlobals() {
  for (const name of ['require', 'module', 'exports', '__dirname']) {
    Reflect.deleteProperty(globalThis, name);
  }
}
