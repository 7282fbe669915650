// `stream` and `stream/promises`.

import { refuseOptions, withMissing } from '../../errors.js';
import { getDefaultHighWaterMark, setDefaultHighWaterMark, Stream } from './base.js';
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
  typeof value === 'object' && !isIterable(value) && !canRead(value) && !canWrite(value);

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
      refuseOptions('stream.pipeline', options, ['signal']);
      runPipeline(stages, options?.end !== false, done);
    }),
};

const promisified = Symbol.for('nodejs.util.promisify.custom');
Object.defineProperty(finished, promisified, { value: promises.finished });
Object.defineProperty(pipeline, promisified, { value: promises.pipeline });

export const stream = Object.assign(Stream, {
  Duplex,
  PassThrough,
  Readable,
  Stream,
  Transform,
  Writable,
  finished,
  getDefaultHighWaterMark,
  isErrored: (/** @type {any} */ it) => Boolean(it?.errored),
  isReadable: (/** @type {any} */ it) => (canRead(it) ? it.readable : null),
  isWritable: (/** @type {any} */ it) => (canWrite(it) ? it.writable : null),
  pipeline,
  promises,
  setDefaultHighWaterMark,
});
withMissing(stream, 'stream', 'addAbortSignal compose duplexPair');
