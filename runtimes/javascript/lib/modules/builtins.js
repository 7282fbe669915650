// The built-in modules, by name.

import { codedError, unavailable, withMissing } from '../errors.js';
import { defineLazily, loadPart } from '../lazy.js';
import { assert, strictAssert } from '../node/assert.js';
import { bufferModule } from '../node/buffer.js';
import { childProcess } from '../node/child-process/index.js';
import { console } from '../node/console.js';
import { EventEmitter } from '../node/events.js';
import { fs } from '../node/fs/index.js';
import { os } from '../node/os.js';
import { path } from '../node/path.js';
import { performance } from '../node/performance.js';
import { process } from '../node/process.js';
import { querystring } from '../node/querystring.js';
import { readline } from '../node/readline/index.js';
import { consumers } from '../node/stream/consumers.js';
import { stream } from '../node/stream/index.js';
import { StringDecoder } from '../node/string-decoder.js';
import { test } from '../node/test/index.js';
import { timers, timersPromises } from '../node/timers.js';
import { types } from '../node/types.js';
import { url } from '../node/url/index.js';
import { util } from '../node/util.js';

const NOT_PROVIDED = `async_hooks cluster constants dgram diagnostics_channel
  dns dns/promises domain http http2 https inspector inspector/promises net path/win32 punycode
  repl stream/web tls trace_events v8 vm wasi worker_threads node:sea
  node:test/reporters`.split(/\s+/);

/** A module that is loaded when it is first asked for. */
class Later {
  /**
   * @param {string} file In `node/`.
   * @param {string} name Of the export that is the module.
   */
  constructor(file, name) {
    this.load = () => loadPart(`node/${file}`)[name];
  }
}

/**
 * A name that begins with `node:` works only with it. Read it through `loadBuiltin`.
 * @type {Map<string, any>}
 */
export const builtins = new Map(
  Object.entries({
    assert,
    'assert/strict': strictAssert,
    buffer: bufferModule,
    child_process: childProcess,
    console,
    crypto: new Later('crypto/index.js', 'crypto'),
    events: EventEmitter,
    fs,
    'fs/promises': fs.promises,
    os,
    path,
    'path/posix': path,
    perf_hooks: { performance },
    process,
    querystring,
    readline,
    'readline/promises': readline.promises,
    stream,
    'stream/consumers': consumers,
    'stream/promises': stream.promises,
    string_decoder: { StringDecoder },
    timers,
    'timers/promises': timersPromises,
    tty: withMissing({ isatty: () => false }, 'tty', 'ReadStream WriteStream'),
    url,
    util,
    'util/types': types,
    zlib: new Later('zlib/index.js', 'zlib'),
    'node:test': test,
  }),
);

/** @param {string} specifier */
const listedName = (specifier) =>
  [specifier, specifier.replace(/^node:/, '')].find(
    (name) => builtins.has(name) || NOT_PROVIDED.includes(name),
  );

/**
 * Whether Node has it, which hides a package of the same name.
 * @param {string} specifier
 */
export const isBuiltin = (specifier) => listedName(specifier) !== undefined;

/** @param {string} specifier */
export function loadBuiltin(specifier) {
  const name = listedName(specifier);
  if (!name) {
    throw codedError(Error, 'ERR_UNKNOWN_BUILTIN_MODULE', `No such built-in module: ${specifier}`);
  }
  const found = builtins.get(name);
  if (found) return found instanceof Later ? found.load() : found;
  const provided = [...builtins.keys()].join(', ');
  throw unavailable(`The module '${specifier}'`, `The built-in modules are: ${provided}`);
}

/** Makes each module a global of its own name, as `node -e` does. */
export function defineBuiltinGlobals() {
  for (const name of builtins.keys()) {
    if (/^\w+$/.test(name)) defineLazily(globalThis, name, () => loadBuiltin(name), false);
  }
}
