// Between Node's streams and the web's.

import { Buffer } from '../../buffer.js';
import { Duplex } from '../../stream/duplex.js';
import { finished } from '../../stream/finished.js';
import { Readable } from '../../stream/readable.js';
import { Writable } from '../../stream/writable.js';
import { ReadableStream, sourceOf } from './readable.js';
import { WritableStream } from './writable.js';

/** @type {(promise: Promise<unknown>, done: (error?: unknown) => void) => void} */
const notify = (promise, done) => void promise.then(() => done(), done);

/** @type {(stream: any, options?: {strategy?: object}) => ReadableStream} */
export const fromNodeReadable = (stream, options) => {
  const web = new ReadableStream(
    {
      pull: () => void stream.resume(),
      cancel: (/** @type {unknown} */ reason) => void stream.destroy(reason),
    },
    options?.strategy,
  );
  const source = sourceOf(web);
  finished(stream, { writable: false }, (/** @type {unknown} */ error) =>
    error ? source.fail(error) : source.requestClose(),
  );
  stream.pause().on('data', (/** @type {unknown} */ chunk) => {
    const isBytes = chunk instanceof Buffer && !stream.readableObjectMode;
    if (source.isOpen) source.enqueue(isBytes ? new Uint8Array(/** @type {any} */ (chunk)) : chunk);
    if (!source.wantsChunk) stream.pause();
  });
  return web;
};

/** @param {any} stream */
export function fromNodeWritable(stream) {
  /** @type {(method: string, ...args: unknown[]) => Promise<void>} */
  const call = (method, ...args) =>
    new Promise((resolve, reject) => {
      stream[method](...args, (/** @type {unknown} */ error) =>
        error ? reject(error) : resolve(),
      );
    });
  return new WritableStream({
    start: (/** @type {any} */ controller) =>
      finished(
        stream,
        { readable: false },
        (/** @type {unknown} */ error) => error && controller.error(error),
      ),
    write: (/** @type {unknown} */ chunk) => call('write', chunk),
    close: () => call('end'),
    abort: (/** @type {unknown} */ reason) => stream.destroy(reason),
  });
}

/** @type {(Kind: any, pair: {readable?: any, writable?: any}, options?: object) => unknown} */
const nodeStream = (Kind, { readable, writable }, options) => {
  const [reader, writer] = [readable?.getReader(), writable?.getWriter()];
  /** @type {Record<string, (this: any, ...args: any[]) => void>} */
  const methods = {
    read() {
      reader.read().then(
        (/** @type {any} */ { value, done }) => this.push(done ? null : value),
        (/** @type {unknown} */ error) => this.destroy(error),
      );
    },
    write: (chunk, _, done) => notify(writer.write(chunk), done),
    final: (done) => notify(writer.close(), done),
    destroy: (error, done) =>
      notify(Promise.allSettled([reader?.cancel(error), writer?.abort(error)]), () => done(error)),
  };
  return new Kind({ ...options, ...methods });
};

/** @type {(readable: unknown, options?: object) => any} */
export const toNodeReadable = (readable, options) => nodeStream(Readable, { readable }, options);

/** @type {(writable: unknown, options?: object) => any} */
export const toNodeWritable = (writable, options) => nodeStream(Writable, { writable }, options);

/** @type {(pair: object, options?: object) => any} */
export const toNodeDuplex = (pair, options) => nodeStream(Duplex, pair, options);

/** @param {unknown} stream */
export const fromNodeDuplex = (stream) => ({
  readable: fromNodeReadable(stream),
  writable: fromNodeWritable(stream),
});
