// The names that a cell finds without declaring them.

import { display } from './display.js';
import { mainModule, require } from './modules.js';
import { Buffer } from './node/buffer.js';
import { console } from './node/console.js';
import { path } from './node/path.js';
import { performance } from './node/performance.js';
import { process } from './node/process.js';
import { TextDecoder, TextEncoder } from './node/text-coding.js';
import { timers } from './node/timers.js';

/** @param {Record<string, unknown>} values */
function define(values) {
  for (const [name, value] of Object.entries(values)) {
    Reflect.defineProperty(globalThis, name, { value, writable: true, configurable: true });
  }
}

export function installGlobals() {
  define({
    ...timers,
    Buffer,
    TextDecoder,
    TextEncoder,
    console,
    display,
    performance,
    process,
    require,
    global: globalThis,
    module: mainModule,
    exports: mainModule.exports,
    __dirname: process.cwd(),
  });
}

/** @param {string} file */
export function setMainFile(file) {
  mainModule.filename = file;
  define({ __filename: file, __dirname: path.dirname(file) });
}
