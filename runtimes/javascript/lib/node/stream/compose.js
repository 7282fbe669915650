// `Duplex.from`, `compose` and `duplexPair`.

import { invalidType } from '../../errors.js';
import { Duplex, PassThrough } from './duplex.js';
import { canRead, canWrite, finished } from './finished.js';
import { fromWebStream, isIterable, runPipeline } from './pipeline.js';
import { Readable } from './readable.js';

/**
 * A duplex stream that writes to one stream and reads from another. Either may be missing.
 * @type {(input: any, output: any, completion?: Promise<unknown>) => any}
 */
const couple = (input, output, completion) => {
  const duplex = new Duplex({
    writable: Boolean(input),
    readable: Boolean(output),
    writableObjectMode: input?.writableObjectMode,
    readableObjectMode: output?.readableObjectMode,
    /** @type {(chunk: unknown, encoding: string, done: Function) => void} */
    write: (chunk, encoding, done) => input.write(chunk, encoding, done),
    final(/** @type {any} */ done) {
      if (!completion) return input.end(done);
      input.end();
      completion.then(() => done(), done);
    },
    read: () => output.resume(),
    /** @type {(error: unknown, done: Function) => void} */
    destroy(error, done) {
      for (const part of [input, output]) part?.destroy(error);
      done(error);
    },
  });
  /** @param {unknown} error */
  const fail = (error) => error && duplex.destroy(error);
  completion?.catch(fail);
  if (input) finished(input, { readable: false }, fail);
  if (output) {
    finished(
      output,
      { writable: false },
      (/** @type {unknown} */ error) => fail(error) || duplex.push(null),
    );
    output
      .pause()
      .on('data', (/** @type {unknown} */ chunk) => duplex.push(chunk) || output.pause());
  }
  return duplex;
};

/** @type {(body: any) => any} */
export const duplexFrom = (body) => {
  body = fromWebStream(body);
  if (canRead(body) && canWrite(body)) return body;
  if (canRead(body) || canWrite(body)) return couple(canWrite(body) && body, canRead(body) && body);
  if (typeof body === 'function') {
    const input = new PassThrough({ objectMode: true });
    const result = body(input[Symbol.asyncIterator](), {});
    return isIterable(result)
      ? couple(input, Readable.from(result))
      : couple(input, null, Promise.resolve(result));
  }
  if (typeof body?.stream === 'function') return duplexFrom(body.stream());
  if (isIterable(body) || body?.then) return couple(null, Readable.from(body.then ? [body] : body));
  if (body?.readable || body?.writable)
    return couple(fromWebStream(body.writable), fromWebStream(body.readable));
  throw invalidType('body', 'a stream, an iterable, a function or a promise', body);
};

/** @param {unknown[]} stages */
export function compose(...stages) {
  const streams = stages.map((it) => (canRead(it) || canWrite(it) ? it : duplexFrom(it)));
  if (streams.length === 1) return duplexFrom(streams[0]);
  const [first, last] = [streams[0], streams.at(-1)];
  const { promise, resolve, reject } = Promise.withResolvers();
  const output = canRead(last) && last.readable ? last : null;
  runPipeline(streams, {}, (/** @type {unknown} */ error) =>
    error ? reject(error) : resolve(null),
  );
  return couple(canWrite(first) && first.writable ? first : null, output, promise);
}

/** @param {object} [options] */
export function duplexPair(options) {
  const [there, back] = [new PassThrough(options), new PassThrough(options)];
  return [couple(there, back), couple(back, there)];
}

/**
 * `readable.wrap`, for a stream that has only the old events.
 * @type {(this: any, old: any) => unknown}
 */
export const wrap = function (old) {
  old.on('data', (/** @type {unknown} */ chunk) => this.push(chunk) || old.pause?.());
  old.on('end', () => this.push(null));
  old.on('error', (/** @type {unknown} */ error) => this.destroy(error));
  this._read = () => old.resume?.();
  return this;
};
