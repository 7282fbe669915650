// `process`.

import { requireInteger, requireType, withMissing } from '../errors.js';
import { print, STDERR, STDOUT } from '../host.js';
import { native } from '../native.js';
import { waitingTicks } from '../schedule.js';
import { EventEmitter } from './events.js';
import { changeDirectory, currentDirectory } from './fs/calls.js';
import { now } from './performance.js';
import { StandardOutput, stdin } from './stdio.js';

/** How far the running cell has got with exiting. */
export const exitState = { wasRequested: false, owesExitEvent: false };

/** @type {number | undefined} */
let exitCode;

/** @type {Record<string, string>} */
const env = new Proxy(/** @type {Record<string, string>} */ ({}), {
  set: (target, name, value) => Reflect.set(target, name, String(value)),
});

/** @type {(callback: Function, ...args: unknown[]) => void} */
export const nextTick = (callback, ...args) => {
  requireType(callback, 'function', 'callback');
  waitingTicks.push(() => callback(...args));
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

/** @type {(warning: string | Error, type?: any) => void} */
const emitWarning = (warning, type) => {
  const name = (typeof type === 'string' ? type : type?.type) ?? 'Warning';
  const error = typeof warning === 'string' ? Object.assign(new Error(warning), { name }) : warning;
  print(STDERR, `${error.name}: ${error.message}\n`);
  nextTick(() => process.emit('warning', error));
};

export const process = Object.assign(new EventEmitter(), {
  title: 'node',
  // The release whose behaviour this runtime follows.
  version: 'v20.0.0',
  versions: { node: '20.0.0' },
  platform: 'linux',
  arch: 'wasm32',
  pid: 1,
  execPath: 'node',
  execArgv: [],
  argv0: 'node',
  argv: ['node'],
  env,
  stdin,
  stdout: new StandardOutput(STDOUT),
  stderr: new StandardOutput(STDERR),
  cwd: currentDirectory,
  chdir: changeDirectory,
  emitWarning,
  exit,
  hrtime,
  memoryUsage,
  nextTick,
  uptime: () => now() / 1000,
});
withMissing(process, 'process', 'abort cpuUsage getgid getuid kill resourceUsage umask');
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

/** @param {[string, string][]} additions */
export function loadEnvironment(additions) {
  for (const entry of native.environment()) {
    const split = entry.indexOf('=');
    env[entry.slice(0, split)] = entry.slice(split + 1);
  }
  for (const [name, value] of additions) env[name] = value;
}

/** @type {(args: string[], isLast: boolean) => void} */
export const beginCell = (args, isLast) => {
  exitCode = undefined;
  exitState.wasRequested = false;
  exitState.owesExitEvent = isLast;
  process.argv = ['node', ...args];
  stdin.restart();
};
