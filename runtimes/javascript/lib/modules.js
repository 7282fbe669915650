// `require` and `import`, which know the built-in modules.

import { codedError, requireType, unavailable } from './errors.js';
import { native } from './native.js';
import { assert, strictAssert } from './node/assert.js';
import { bufferModule } from './node/buffer.js';
import { console } from './node/console.js';
import { EventEmitter } from './node/events.js';
import { fs } from './node/fs/index.js';
import { os } from './node/os.js';
import { path } from './node/path.js';
import { performance } from './node/performance.js';
import { process } from './node/process.js';
import { timers, timersPromises } from './node/timers.js';
import { types } from './node/types.js';
import { util } from './node/util.js';

const NOT_PROVIDED = `async_hooks child_process cluster constants crypto dgram diagnostics_channel
  dns domain http http2 https inspector net punycode querystring readline repl stream
  string_decoder tls tty url v8 vm wasi worker_threads zlib`.split(/\s+/);

/** @type {Map<string, any>} */
const builtins = new Map(
  Object.entries({
    assert,
    'assert/strict': strictAssert,
    buffer: bufferModule,
    console,
    events: EventEmitter,
    fs,
    'fs/promises': fs.promises,
    module: { createRequire: () => require },
    os,
    path,
    'path/posix': path,
    perf_hooks: { performance },
    process,
    timers,
    'timers/promises': timersPromises,
    util,
    'util/types': types,
  }),
);

/** @type {Map<string, Record<string, unknown>>} */
const namespaces = new Map();

/**
 * @param {string} specifier
 * @param {string} code Of the error for a module that is not there.
 */
function builtinName(specifier, code) {
  requireType(specifier, 'string', 'id');
  const name = specifier.replace(/^node:/, '');
  if (builtins.has(name)) return name;
  if (name !== specifier || NOT_PROVIDED.includes(name.split('/')[0])) {
    const provided = [...builtins.keys()].join(', ');
    throw unavailable(`The module '${specifier}'`, `The built-in modules are: ${provided}`);
  }
  const kind = /^(?:\.|\/|file:)/.test(specifier) ? 'files' : 'packages';
  const reason = `loading ${kind} as modules is not available in this sandbox`;
  throw codedError(Error, code, `Cannot find module '${specifier}': ${reason}`);
}

/** @param {string} specifier */
export function require(specifier) {
  return builtins.get(builtinName(specifier, 'MODULE_NOT_FOUND'));
}

export const mainModule = { id: '.', exports: {}, filename: '', require };
require.main = mainModule;

/** @param {string} specifier */
export function importBuiltin(specifier) {
  const name = builtinName(specifier, 'ERR_MODULE_NOT_FOUND');
  let namespace = namespaces.get(name);
  if (!namespace) {
    const exports = builtins.get(name);
    /** @type {Record<string, unknown>} */
    const members = Object.create(null, { [Symbol.toStringTag]: { value: 'Module' } });
    for (const [key, member] of Object.entries(Object.getOwnPropertyDescriptors(exports))) {
      // Hidden functions are the missing ones, which fail when called rather than when imported.
      if (member.enumerable || typeof member.value === 'function') members[key] = exports[key];
    }
    members.default = exports;
    namespace = Object.freeze(members);
    namespaces.set(name, namespace);
  }
  return namespace;
}

/** @param {string} specifier */
export const resolveModule = (specifier) =>
  `node:${builtinName(specifier, 'ERR_MODULE_NOT_FOUND')}`;

/** @param {string} name As `resolveModule` gave it. */
export function loadModule(name) {
  const namespace = importBuiltin(name);
  const lines = Object.keys(namespace).map(
    (key) => `const $${key} = import.meta.namespace.${key}; export { $${key} as ${key} };`,
  );
  const module = native.compileModule(lines.join('\n'), name);
  native.importMeta(module).namespace = namespace;
  return module;
}

/**
 * @param {string} source
 * @param {string} filename
 */
export function compileFileModule(source, filename) {
  const module = native.compileModule(source, filename);
  const url = `file://${encodeURI(filename).replace(/[#?]/g, encodeURIComponent)}`;
  Object.assign(native.importMeta(module), { dirname: path.dirname(filename), filename, url });
  return module;
}
