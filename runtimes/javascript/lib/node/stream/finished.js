// `finished`: calls back once, when a stream has ended, failed or been closed early.

import { invalidType, requireType } from '../../errors.js';
import { defer } from '../../schedule.js';
import { onAbort } from '../aborting.js';
import { lifecycleOf } from './base.js';
import { prematureClose } from './faults.js';

/** @param {any} value */
export const canWrite = (value) =>
  typeof value?.on === 'function' && typeof value.write === 'function';

/** @param {any} value */
export const canRead = (value) =>
  typeof value?.on === 'function' &&
  typeof value.pipe === 'function' &&
  (!value._writableState || Boolean(value._readableState));

/**
 * Returns a function that removes the listeners.
 * @param {any} stream
 * @param {any} options
 * @param {any} [callback]
 */
export function finished(stream, options, callback) {
  if (typeof options === 'function') [options, callback] = [{}, options];
  requireType(callback, 'function', 'callback');
  if (!canRead(stream) && !canWrite(stream)) {
    throw invalidType('stream', 'an instance of ReadableStream, WritableStream, or Stream', stream);
  }
  const { readable = canRead(stream), writable = canWrite(stream) } = options ?? {};
  const life = lifecycleOf(stream);
  const watchesAll = readable === canRead(stream) && writable === canWrite(stream);
  const waitsForClose = watchesAll && life?.autoDestroy && life.emitClose;
  let awaitsEnd = readable && !stream.readableEnded;
  let awaitsFinish = writable && !stream.writableFinished;

  /** @param {unknown[]} error */
  const report = (...error) => {
    const once = callback;
    callback = null;
    once?.apply(stream, error);
  };
  const check = () => {
    if (!awaitsEnd && !awaitsFinish && !waitsForClose) report();
  };
  const listeners = {
    end() {
      awaitsEnd = false;
      check();
    },
    finish() {
      awaitsFinish = false;
      check();
    },
    close() {
      const isDrained = stream._readableState?.ended && stream._readableState.length === 0;
      if (stream.errored) report(stream.errored);
      else if ((awaitsEnd && !isDrained) || awaitsFinish) report(prematureClose());
      else report();
    },
    ...(options?.error !== false && { error: report }),
  };
  for (const [name, listener] of Object.entries(listeners)) stream.on(name, listener);
  const isOver = stream.closed || (life?.errorEmitted && !waitsForClose);
  defer(isOver ? listeners.close : check);
  const stopListening = onAbort(options?.signal, (error) => defer(() => report(error)));
  return () => {
    callback = null;
    stopListening();
    for (const [name, listener] of Object.entries(listeners)) stream.removeListener(name, listener);
  };
}
