// `process`.

import { requireInteger, requireType, withMissing } from '../errors.js';
import { ask, print, STDERR, STDOUT } from '../host.js';
import { deferred } from '../lazy.js';
import { useLanguageOf, useTimeZone } from '../intl/install.js';
import { native } from '../native.js';
import { defer } from '../schedule.js';
import { EventEmitter } from './events.js';
import { changeDirectory, currentDirectory, umask, USER_ID } from './fs/calls.js';
import { now, resetTimeOrigin } from './performance.js';
import { catchSignalsFor, kill } from './signals.js';
import { StandardOutput, stdin } from './stdio.js';

const EXEC_PATH = '/usr/bin/node';

/** How far the running cell has got with exiting. */
export const exitState = { wasRequested: false, owesExitEvent: false, isHandlingError: false };

/** @type {number | undefined} */
let exitCode;

/** @type {Record<string, string>} */
const env = new Proxy(/** @type {Record<string, string>} */ ({}), {
  set(target, name, value) {
    if (name === 'TZ') useTimeZone(String(value));
    return Reflect.set(target, name, String(value));
  },
  deleteProperty(target, name) {
    if (name === 'TZ') useTimeZone(undefined);
    return Reflect.deleteProperty(target, name);
  },
});

/** @type {(callback: Function, ...args: unknown[]) => void} */
export const nextTick = (callback, ...args) => {
  requireType(callback, 'function', 'callback');
  defer(() => callback(...args));
};

/** @param {[number, number]} [since] */
function hrtime(since = [0, 0]) {
  const elapsed = native.monotonicNanoseconds() - BigInt(since[0]) * 10n ** 9n - BigInt(since[1]);
  return [Number(elapsed / 10n ** 9n), Number(elapsed % 10n ** 9n)];
}
hrtime.bigint = native.monotonicNanoseconds;

function memoryUsage() {
  const [total, heapUsed, arrayBuffers] = native.memoryUsage();
  return { rss: total, heapTotal: total, heapUsed, external: arrayBuffers, arrayBuffers };
}

memoryUsage.rss = () => memoryUsage().rss;

/** @param {{user: number}} [since] */
const cpuUsage = (since) => ({
  user: native.processorMicroseconds() - (since?.user ?? 0),
  system: 0,
});

const userId = () => USER_ID;

export function emitExit() {
  if (!exitState.owesExitEvent) return;
  exitState.owesExitEvent = false;
  process.emit('exit', exitCode ?? 0);
}

/** @param {unknown} [code] */
function exit(code) {
  if (code !== undefined) process.exitCode = code;
  emitExit();
  exitState.wasRequested = true;
  native.stopCell();
}

/** @type {(warning: string | Error, type?: any, code?: unknown) => void} */
const emitWarning = (warning, type, code = type?.code) => {
  const name = (typeof type === 'string' ? type : type?.type) ?? 'Warning';
  const error = typeof warning === 'string' ? Object.assign(new Error(warning), { name }) : warning;
  if (typeof code === 'string') Object.assign(error, { code });
  if (error.name === 'DeprecationWarning' && process.noDeprecation) return;
  if (!process.noProcessWarnings) print(STDERR, `${error.name}: ${error.message}\n`);
  nextTick(() => process.emit('warning', error));
};

/** @type {any} */
export const process = Object.assign(new EventEmitter(), {
  title: 'node',
  // The release whose behaviour this runtime follows.
  version: 'v20.19.0',
  versions: { node: '20.19.0', v8: '11.3.244.8', modules: '115', zlib: '1.3.1', brotli: '1.1.0' },
  release: { name: 'node', lts: 'Iron' },
  config: { variables: {} },
  features: { inspector: false, tls: false, require_module: true },
  allowedNodeEnvironmentFlags: new Set(),
  platform: 'linux',
  arch: 'wasm32',
  pid: 1,
  ppid: 0,
  execPath: EXEC_PATH,
  execArgv: [],
  argv0: 'node',
  argv: [EXEC_PATH],
  env,
  stdin,
  stdout: new StandardOutput(STDOUT),
  stderr: new StandardOutput(STDERR),
  cwd: currentDirectory,
  chdir: changeDirectory,
  abort: () => kill(process.pid, 'SIGABRT'),
  cpuUsage,
  emitWarning,
  exit,
  getegid: userId,
  geteuid: userId,
  getgid: userId,
  getgroups: () => [USER_ID],
  getuid: userId,
  ...deferred('node/util/extras.js', 'loadEnvFile'),
  // TypeScript's positions are always mapped, and no others are.
  setSourceMapsEnabled() {},
  openStdin: () => stdin.resume(),
  resourceUsage: () => ({
    userCPUTime: cpuUsage().user,
    systemCPUTime: 0,
    maxRSS: memoryUsage().rss / 1024,
  }),
  hrtime,
  kill,
  memoryUsage,
  nextTick,
  umask,
  uptime: () => now() / 1000,
});
withMissing(
  process,
  'process',
  'binding dlopen getActiveResourcesInfo setegid seteuid setgid setuid setUncaughtExceptionCaptureCallback',
);
catchSignalsFor(process);
Object.defineProperties(process, {
  [Symbol.toStringTag]: { value: 'process' },
  exitCode: {
    enumerable: true,
    get: () => exitCode,
    set(code) {
      if (typeof code === 'string' && /^-?\d+$/.test(code)) code = Number(code);
      exitCode =
        code === undefined || code === null ? undefined : requireInteger(code, 'code', -Infinity);
    },
  },
});

/**
 * Replaces what the image has cloned.
 * @param {string[]} environment
 */
export function beginProcess(environment) {
  native.reseed();
  resetTimeOrigin();
  const { ids } = ask({ identify: 0 });
  Object.assign(process, { pid: ids.process, ppid: ids.parent });
  for (const entry of environment) {
    const split = entry.indexOf('=');
    if (split > 0) env[entry.slice(0, split)] = entry.slice(split + 1);
  }
  useLanguageOf(env);
}

/** @type {(args: string[], isLast: boolean) => void} */
export const beginCell = (args, isLast) => {
  exitCode = undefined;
  exitState.wasRequested = false;
  exitState.isHandlingError = false;
  exitState.owesExitEvent = isLast;
  process.argv = [EXEC_PATH, ...args];
  stdin.restart();
};
