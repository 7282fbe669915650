// The `signal` option, as Node's modules treat it.

import { codedError, invalidType } from '../errors.js';

/** @param {any} [signal] */
export function abortError(signal) {
  const error = codedError(Error, 'ABORT_ERR', 'The operation was aborted');
  if (signal) {
    Object.defineProperty(error, 'cause', {
      value: signal.reason,
      writable: true,
      configurable: true,
    });
  }
  return Object.assign(error, { name: 'AbortError' });
}

/** @param {any} signal */
export function checkSignal(signal) {
  if (signal !== undefined && !('aborted' in Object(signal))) {
    throw invalidType('options.signal', 'an instance of AbortSignal', signal);
  }
}

/** @param {any} signal */
export function throwIfAborted(signal) {
  checkSignal(signal ?? undefined);
  if (signal?.aborted) throw abortError(signal);
}

/**
 * Calls `action` with the error, at once if the signal has been aborted. Returns what undoes this.
 * @type {(signal: any, action: (error: Error) => void) => () => void}
 */
export const onAbort = (signal, action) => {
  checkSignal(signal ?? undefined);
  const listener = () => action(abortError(signal));
  if (signal?.aborted) listener();
  else signal?.addEventListener('abort', listener, { once: true });
  return () => signal?.removeEventListener('abort', listener);
};
