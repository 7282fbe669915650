// `stream` and `stream/promises`.

import { deferred } from '../../lazy.js';
import {
  addAbortSignal,
  getDefaultHighWaterMark,
  setDefaultHighWaterMark,
  Stream,
} from './base.js';
import { Duplex, PassThrough, Transform } from './duplex.js';
import { canRead, canWrite, finished } from './finished.js';
import { isIterable, pipeline, runPipeline } from './pipeline.js';
import { Readable } from './readable.js';
import { Writable } from './writable.js';

/** @type {(start: (done: (error: unknown, value?: unknown) => void) => void) => Promise<unknown>} */
const promised = (start) =>
  new Promise((resolve, reject) => {
    start((error, value) => (error ? reject(error) : resolve(value)));
  });

/** @param {any} value */
const isOptions = (value) =>
  typeof value === 'object' &&
  !isIterable(value) &&
  !canRead(value) &&
  !canWrite(value) &&
  !value?.getWriter &&
  !value?.writable;

const promises = {
  /** @type {(stream: unknown, options?: {cleanup?: boolean}) => Promise<unknown>} */
  finished: (stream, options) =>
    promised((done) => {
      const cleanUp = finished(stream, options, (/** @type {unknown} */ error) => {
        if (options?.cleanup) cleanUp();
        done(error);
      });
    }),
  /** @param {any[]} stages */
  pipeline: (...stages) =>
    promised((done) => {
      const options = isOptions(stages.at(-1)) ? stages.pop() : undefined;
      runPipeline(stages, options ?? {}, done);
    }),
};

const promisified = Symbol.for('nodejs.util.promisify.custom');
Object.defineProperty(finished, promisified, { value: promises.finished });
Object.defineProperty(pipeline, promisified, { value: promises.pipeline });

export const stream = Object.assign(Stream, {
  ...deferred('node/stream/compose.js', 'compose duplexPair'),
  Duplex,
  PassThrough,
  Readable,
  Stream,
  Transform,
  Writable,
  addAbortSignal,
  finished,
  getDefaultHighWaterMark,
  isDestroyed: (/** @type {any} */ it) => it?.destroyed ?? null,
  isDisturbed: (/** @type {any} */ it) => Boolean(it?.readableDidRead || it?.readableAborted),
  isErrored: (/** @type {any} */ it) => Boolean(it?.errored),
  isReadable: (/** @type {any} */ it) => (canRead(it) ? it.readable : null),
  isWritable: (/** @type {any} */ it) => (canWrite(it) ? it.writable : null),
  pipeline,
  promises,
  setDefaultHighWaterMark,
});
