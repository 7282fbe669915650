// `ReadableStream` and its reader.

import { codedError, invalidType, unavailable } from '../../../errors.js';
import { native } from '../../../native.js';
import { showAs } from '../show.js';
import { invalidState, quietPromise } from './queuing.js';
import { Source } from './source.js';

/** @import { Strategy } from './queuing.js' */

/** @type {(stream: ReadableStream) => Source} */
export let sourceOf;

export class ReadableStreamDefaultReader {
  /** @type {Source | undefined} */
  #source;
  #closed = quietPromise();

  /** @param {ReadableStream} stream */
  constructor(stream) {
    if (stream.locked) throw invalidState('ReadableStream is locked');
    const source = (this.#source = sourceOf(stream));
    source.lock = this.#closed;
    if (source.state === 'closed') this.#closed.resolve(undefined);
    if (source.state === 'errored') this.#closed.reject(source.error);
  }

  get closed() {
    return this.#closed.promise;
  }

  read() {
    return (
      this.#source?.read() ?? Promise.reject(invalidState('The reader is not attached to a stream'))
    );
  }

  /** @param {unknown} [reason] */
  cancel(reason) {
    return (
      this.#source?.cancel(reason) ??
      Promise.reject(invalidState('The reader is not attached to a stream'))
    );
  }

  releaseLock() {
    if (!this.#source) return;
    this.#source.rejectReads(invalidState('Reader released'));
    this.#source = this.#source.lock = undefined;
  }
}
showAs(ReadableStreamDefaultReader, '');

/** @typedef {{preventAbort?: boolean, preventCancel?: boolean, preventClose?: boolean, signal?: any}} PipeOptions */

/** @type {(reader: ReadableStreamDefaultReader, writer: any, options: PipeOptions) => Promise<void>} */
const pipe = async (reader, writer, { preventAbort, preventCancel, preventClose, signal }) => {
  /** @type {PromiseWithResolvers<{error?: unknown, aborts?: boolean, cancels?: boolean} | void>} */
  const ending = Promise.withResolvers();
  const onAbort = () => ending.resolve({ error: signal.reason, aborts: true, cancels: true });
  if (signal?.aborted) onAbort();
  signal?.addEventListener('abort', onAbort);
  reader.closed.catch((error) => ending.resolve({ error, aborts: true }));
  writer.closed.then(
    () =>
      ending.resolve({
        error: invalidState('Destination WritableStream is closed'),
        cancels: true,
      }),
    (/** @type {unknown} */ error) => ending.resolve({ error, cancels: true }),
  );
  let isOver = false;
  let lastWrite;
  const pump = async () => {
    for (await writer.ready; !isOver; await writer.ready) {
      const { value, done } = await reader.read();
      if (done) return ending.resolve();
      // Each failure also rejects one of the `closed` promises.
      if (!isOver) lastWrite = writer.write(value).catch(() => {});
    }
  };
  pump().catch(() => {});
  const failure = await ending.promise;
  isOver = true;
  try {
    await lastWrite;
    if (!failure) return preventClose ? undefined : await writer.close();
    await Promise.all([
      failure.aborts && !preventAbort && writer.abort(failure.error),
      failure.cancels && !preventCancel && reader.cancel(failure.error),
    ]);
    throw failure.error;
  } finally {
    signal?.removeEventListener('abort', onAbort);
    reader.releaseLock();
    writer.releaseLock();
  }
};

export class ReadableStream {
  #source;

  static {
    sourceOf = (stream) => stream.#source;
  }

  /**
   * @param {object} [underlying]
   * @param {Strategy} [strategy]
   */
  constructor(underlying = {}, strategy = undefined) {
    this.#source = new Source(underlying, strategy);
  }

  /** @param {any} items */
  static from(items) {
    const iterator = (items?.[Symbol.asyncIterator] ?? items?.[Symbol.iterator])?.call(items);
    if (!iterator) throw codedError(TypeError, 'ERR_ARG_NOT_ITERABLE', `${items} must be iterable`);
    const underlying = {
      async pull(/** @type {any} */ controller) {
        const { value, done } = await iterator.next();
        if (done) controller.close();
        else controller.enqueue(await value);
      },
      cancel: (/** @type {unknown} */ reason) => iterator.return?.(reason),
    };
    return new ReadableStream(underlying, { highWaterMark: 0 });
  }

  get locked() {
    return this.#source.lock !== undefined;
  }

  get state() {
    return this.#source.state;
  }

  get supportsBYOB() {
    return this.#source.isBytes;
  }

  /** @param {unknown} [reason] */
  async cancel(reason) {
    if (this.locked) throw invalidState('ReadableStream is locked');
    await this.#source.cancel(reason);
  }

  /** @param {{mode?: string}} [options] */
  getReader(options) {
    if (options?.mode) throw unavailable(`A reader in the mode '${options.mode}'`);
    return new ReadableStreamDefaultReader(this);
  }

  /** @type {(target: any, options?: PipeOptions) => Promise<void>} */
  async pipeTo(target, options = {}) {
    if (!target?.getWriter)
      throw invalidType('transform.writable', 'an instance of WritableStream', target);
    if (this.locked) throw invalidState('The ReadableStream is locked');
    const writer = target.getWriter();
    await pipe(this.getReader(), writer, options);
  }

  /** @type {(pair: {readable: unknown, writable: any}, options?: PipeOptions) => unknown} */
  pipeThrough({ readable, writable }, options) {
    if (!(readable instanceof ReadableStream)) {
      throw invalidType('transform.readable', 'an instance of ReadableStream', readable);
    }
    if (this.locked || writable.locked) throw invalidState('The stream is locked');
    native.markHandled(this.pipeTo(writable, options));
    return readable;
  }

  tee() {
    const reader = this.getReader();
    const cancelled = quietPromise();
    /** @type {unknown[]} */
    const reasons = [];
    /** @type {Promise<void> | undefined} */
    let reading;
    const open = () => branches.map(sourceOf).filter(({ isOpen }) => isOpen);
    const pull = () =>
      (reading ??= reader.read().then(({ value, done }) => {
        reading = undefined;
        for (const source of open()) {
          if (done) source.requestClose();
          else source.enqueue(value);
        }
      }));
    const branches = [0, 1].map((index) => {
      /** @param {unknown} reason */
      const cancel = (reason) => {
        reasons[index] = reason;
        if (open().length === 0) cancelled.resolve(reader.cancel(reasons));
        return cancelled.promise;
      };
      return new ReadableStream({ pull, cancel });
    });
    reader.closed
      .catch((error) => open().forEach((source) => source.fail(error)))
      .then(cancelled.resolve);
    return branches;
  }

  /** @param {{preventCancel?: boolean}} [options] */
  values(options) {
    const reader = this.getReader();
    async function* chunks() {
      let isLeftEarly = false;
      try {
        for (let next; !(next = await reader.read()).done; isLeftEarly = false) {
          isLeftEarly = true;
          yield next.value;
        }
      } finally {
        const cancelled = isLeftEarly && !options?.preventCancel && reader.cancel();
        reader.releaseLock();
        await cancelled;
      }
    }
    return chunks();
  }

  [Symbol.asyncIterator]() {
    return this.values();
  }
}
showAs(ReadableStream, 'locked state supportsBYOB');

/** @param {Uint8Array} bytes */
export const streamOfBytes = (bytes) =>
  new ReadableStream({
    type: 'bytes',
    start(/** @type {any} */ controller) {
      if (bytes.length > 0) controller.enqueue(bytes);
      controller.close();
    },
  });
