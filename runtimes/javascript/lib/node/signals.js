// Signals: their names, sending them, and catching those that `process` has listeners for.

import { codedError, invalidType } from '../errors.js';
import { attempt, caughtSignals, collectSignals } from '../host.js';
import { briefError } from './fs/calls.js';

const NAMES = `HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD
  CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS`
  .split(/\s+/)
  .map((name) => `SIG${name}`);

/** @type {Record<string, number>} */
export const SIGNALS = Object.freeze(
  Object.assign(Object.create(null), Object.fromEntries(NAMES.map((name, i) => [name, i + 1])), {
    SIGIOT: 6,
    SIGPOLL: 29,
  }),
);

/**
 * The names that have listeners.
 * @type {Set<string>}
 */
const heard = new Set();

/** @param {number} number */
export const signalName = (number) => NAMES[number - 1] ?? '';

/** @param {unknown} signal A name or a number. */
export function signalNumber(signal) {
  const number = typeof signal === 'string' ? SIGNALS[signal.toUpperCase()] : signal;
  if (typeof number === 'number' && (number === 0 || signalName(number))) return number;
  throw codedError(TypeError, 'ERR_UNKNOWN_SIGNAL', `Unknown signal: ${String(signal)}`);
}

/** @type {(pid: number | string, signal?: number | string) => true} */
export const kill = (pid, signal) => {
  if (pid === null || Number(pid) !== (Number(pid) | 0)) {
    throw invalidType('pid', 'of type number', pid);
  }
  const result = attempt({ kill: [Number(pid), signalNumber(signal ?? 'SIGTERM')] });
  if (result !== 'done') throw briefError(result, 'kill');
  return true;
};

/** @param {any} process */
export function catchSignalsFor(process) {
  process.on('newListener', (/** @type {string} */ name) => {
    if (!SIGNALS[name]) return;
    const result = attempt({ set_action: [SIGNALS[name], 'catch'] });
    if (result !== 'done') throw briefError(result, 'uv_signal_start');
    heard.add(name);
  });
  process.on('removeListener', (/** @type {string} */ name) => {
    if (!heard.has(name) || process.listenerCount(name) > 0) return;
    heard.delete(name);
    attempt({ set_action: [SIGNALS[name], name === 'SIGPIPE' ? 'ignore' : 'default'] });
  });
}

/** @returns {[name: string, number: number][]} Those that have come and have listeners. */
export function takeSignals() {
  if (heard.size > 0) collectSignals();
  if (caughtSignals.length === 0) return [];
  return caughtSignals
    .splice(0)
    .flatMap((number) => [...heard].filter((name) => SIGNALS[name] === number))
    .map((name) => [name, SIGNALS[name]]);
}
