// `pipeline`: joins streams, iterables and functions, and destroys them all if one fails.

import { codedError, invalidType, requireType } from '../../errors.js';
import { deferred } from '../../lazy.js';
import { defer } from '../../schedule.js';
import { onAbort } from '../aborting.js';
import { PassThrough } from './duplex.js';
import { prematureClose } from './faults.js';
import { canRead, canWrite, finished } from './finished.js';
import { Readable } from './readable.js';

/** These follow from another failure, which is the one to report. */
const CONSEQUENCES = ['ERR_STREAM_PREMATURE_CLOSE', 'ABORT_ERR'];

/** @param {any} value */
export const isIterable = (value) =>
  Boolean(value?.[Symbol.asyncIterator] ?? value?.[Symbol.iterator]);

const adapters = deferred(
  'node/web/streams/adapters.js',
  'toNodeDuplex toNodeReadable toNodeWritable',
);

/**
 * Gives anything else back as it is.
 * @param {any} value
 */
export function fromWebStream(value) {
  if (value?.getReader) return adapters.toNodeReadable(value, { objectMode: true });
  if (value?.getWriter) return adapters.toNodeWritable(value, { objectMode: true });
  return value?.writable?.getWriter ? adapters.toNodeDuplex(value, { objectMode: true }) : value;
}

/**
 * Writes what an iterable yields, as fast as the target takes it.
 * @type {(source: unknown, target: any, end: boolean) => Promise<void>}
 */
const pump = async (source, target, end) => {
  let wake = () => {};
  const onChange = () => wake();
  target.on('drain', onChange).on('close', onChange);
  try {
    for await (const chunk of /** @type {AsyncIterable<unknown>} */ (source)) {
      if (!target.write(chunk) && !target.destroyed) {
        await new Promise((resolve) => (wake = () => resolve(null)));
      }
      if (target.destroyed) throw target.errored ?? prematureClose();
    }
    if (end) target.end();
  } finally {
    target.off('drain', onChange).off('close', onChange);
  }
};

class Pipeline {
  /** @type {any[]} */
  #streams = [];
  /** @type {any} */
  #error;
  #callback;
  #isOver = false;

  /** @param {Function} callback */
  constructor(callback) {
    this.#callback = callback;
  }

  /** @param {any} error */
  fail = (error) => {
    if (!error || this.#isOver) return;
    if (!this.#error || CONSEQUENCES.includes(this.#error.code)) this.#error = error;
    for (const stream of this.#streams.splice(0)) stream.destroy?.(error);
  };

  /** @type {(error?: unknown, value?: unknown) => void} */
  settle = (error, value) => {
    if (this.#isOver) return;
    this.fail(error);
    this.#isOver = true;
    defer(() => this.#callback(this.#error, value));
  };

  /** @type {(stream: any, isFirst: boolean, isLast: boolean) => void} */
  watch(stream, isFirst, isLast) {
    this.#streams.push(stream);
    finished(stream, { readable: !isLast, writable: !isFirst }, isLast ? this.settle : this.fail);
  }

  /** @type {(source: any, target: any, end: boolean) => void} */
  connect(source, target, end) {
    if (!canRead(source)) {
      pump(source, target, end).then(() => end || this.settle(), this.fail);
      return;
    }
    source.pipe(target, { end: false });
    const onEnd = () => (end ? target.end() : this.settle());
    if (source.readableEnded) defer(onEnd);
    else source.once('end', onEnd);
  }

  /**
   * Ends with what the last function returned.
   * @param {any} result
   */
  drain(result) {
    if (typeof result?.then === 'function') {
      const output = new PassThrough({ objectMode: true });
      result.then((/** @type {unknown} */ value) => {
        output.end(value);
        this.settle(undefined, value);
      }, this.settle);
      return output;
    }
    const output = Readable.from(result);
    this.watch(output, true, false);
    finished(output.resume(), this.settle);
    return output;
  }
}

/** @type {(stages: any[], options: {end?: boolean, signal?: unknown}, callback: Function) => unknown} */
export const runPipeline = (stages, { end: endsLast = true, signal }, callback) => {
  if (stages.length === 1 && Array.isArray(stages[0])) [stages] = stages;
  if (stages.length < 2) {
    throw codedError(TypeError, 'ERR_MISSING_ARGS', 'The "streams" argument must be specified');
  }
  const run = new Pipeline((/** @type {unknown[]} */ ...results) => {
    stopListening();
    callback(...results);
  });
  const stopListening = onAbort(signal, (error) => defer(() => run.settle(error)));
  let output;
  for (const [index, stage] of stages.map(fromWebStream).entries()) {
    const [isFirst, isLast] = [index === 0, index === stages.length - 1];
    if (typeof stage === 'function') {
      output = isFirst ? stage({ signal }) : stage(output, { signal });
      if (isLast) return run.drain(output);
    } else {
      if (!isFirst && !canWrite(stage)) throw invalidType('val', 'a writable stream', stage);
      if (!isFirst) run.connect(output, stage, endsLast || !isLast);
      output = stage;
    }
    if (canRead(output) || isLast) run.watch(output, isFirst || output !== stage, isLast);
    else if (!isIterable(output)) throw invalidType('source', 'a stream or an iterable', output);
  }
  return output;
};

/** @param {any[]} stages Followed by the callback. */
export function pipeline(...stages) {
  const callback = stages.pop();
  requireType(callback, 'function', 'streams[stream.length - 1]');
  return runPipeline(stages, {}, callback);
}
