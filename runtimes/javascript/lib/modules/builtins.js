// The built-in modules, by name.

import { codedError, withMissing } from '../errors.js';
import { defineLazily, loadPart } from '../lazy.js';
import { assert, strictAssert } from '../node/assert.js';
import { bufferModule } from '../node/buffer-module.js';
import { childProcess } from '../node/child-process/index.js';
import { console } from '../node/console.js';
import { EventEmitter } from '../node/events.js';
import { fs } from '../node/fs/index.js';
import { os } from '../node/os.js';
import { path } from '../node/path.js';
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
import { punycode } from '../node/url/punycode.js';
import { util } from '../node/util.js';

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
    async_hooks: new Later('async-hooks.js', 'asyncHooks'),
    buffer: bufferModule,
    child_process: childProcess,
    cluster: new Later('unavailable.js', 'cluster'),
    console,
    constants: { ...os.constants.errno, ...os.constants.signals, ...fs.constants },
    crypto: new Later('crypto/index.js', 'crypto'),
    dgram: new Later('unavailable.js', 'dgram'),
    diagnostics_channel: new Later('diagnostics-channel.js', 'diagnosticsChannel'),
    dns: new Later('network/dns.js', 'dns'),
    'dns/promises': new Later('network/dns.js', 'promises'),
    domain: new Later('unavailable.js', 'domain'),
    events: EventEmitter,
    fs,
    'fs/promises': fs.promises,
    http: new Later('network/http.js', 'http'),
    http2: new Later('unavailable.js', 'http2'),
    https: new Later('network/http.js', 'https'),
    inspector: new Later('unavailable.js', 'inspector'),
    'inspector/promises': new Later('unavailable.js', 'inspector'),
    net: new Later('network/net.js', 'net'),
    os,
    path,
    'path/posix': path,
    'path/win32': path.win32,
    perf_hooks: new Later('perf-hooks.js', 'perfHooks'),
    process,
    punycode,
    querystring,
    readline,
    'readline/promises': readline.promises,
    repl: new Later('unavailable.js', 'repl'),
    stream,
    'stream/consumers': consumers,
    'stream/promises': stream.promises,
    'stream/web': new Later('web/streams/index.js', 'webStreams'),
    string_decoder: { StringDecoder },
    sys: util,
    timers,
    'timers/promises': timersPromises,
    tls: new Later('unavailable.js', 'tls'),
    trace_events: new Later('unavailable.js', 'traceEvents'),
    tty: withMissing({ isatty: () => false }, 'tty', 'ReadStream WriteStream'),
    url,
    util,
    'util/types': types,
    v8: new Later('v8.js', 'v8'),
    vm: new Later('vm.js', 'vm'),
    wasi: new Later('unavailable.js', 'wasi'),
    worker_threads: new Later('worker-threads.js', 'workerThreads'),
    zlib: new Later('zlib/index.js', 'zlib'),
    'node:sea': new Later('unavailable.js', 'sea'),
    'node:test': test,
    'node:test/reporters': new Later('unavailable.js', 'reporters'),
  }),
);

/** @param {string} specifier */
const listedName = (specifier) =>
  [specifier, specifier.replace(/^node:/, '')].find((name) => builtins.has(name));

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
  return found instanceof Later ? found.load() : found;
}

/** Makes each module a global of its own name, as `node -e` does. */
export function defineBuiltinGlobals() {
  for (const name of builtins.keys()) {
    if (/^\w+$/.test(name)) defineLazily(globalThis, name, () => loadBuiltin(name), false);
  }
}

/** @param {string} name */
process.getBuiltinModule = (name) => (isBuiltin(name) ? loadBuiltin(name) : undefined);
