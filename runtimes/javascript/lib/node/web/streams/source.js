// The state of a `ReadableStream`, and its controller.

import { unavailable } from '../../../errors.js';
import { bytesOf } from '../../encodings.js';
import { Queue } from '../../stream/queue.js';
import { showAs } from '../show.js';
import { invalidState, invoke, SizedQueue } from './queuing.js';

/** @import { Strategy } from './queuing.js' */

export class ReadableStreamDefaultController {
  #source;

  /** @param {Source} source */
  constructor(source) {
    this.#source = source;
  }

  get desiredSize() {
    const { state, queue } = this.#source;
    return state === 'errored' ? null : state === 'closed' ? 0 : queue.room;
  }

  /** @param {unknown} [chunk] */
  enqueue(chunk) {
    if (!this.#source.isOpen) throw invalidState('Controller is already closed');
    this.#source.enqueue(chunk);
  }

  close() {
    if (!this.#source.isOpen) throw invalidState('Controller is already closed');
    this.#source.requestClose();
  }

  /** @param {unknown} [error] */
  error(error) {
    this.#source.fail(error);
  }
}
showAs(ReadableStreamDefaultController, '');

export class ReadableByteStreamController extends ReadableStreamDefaultController {
  /** No reader brings its own buffer. */
  get byobRequest() {
    return null;
  }

  /** @param {unknown} [chunk] */
  enqueue(chunk) {
    if (!ArrayBuffer.isView(chunk))
      throw new TypeError('A byte stream takes only views of buffers');
    super.enqueue(bytesOf(chunk));
  }
}

export class Source {
  /** @type {'readable' | 'closed' | 'errored'} */
  state = 'readable';
  /** @type {unknown} */
  error;
  isDisturbed = false;
  /**
   * The `closed` of the reader that holds the lock.
   * @type {PromiseWithResolvers<void> | undefined}
   */
  lock;
  /** @type {Queue<PromiseWithResolvers<IteratorResult<any>>>} */
  #reads = new Queue();
  #underlying;
  #isCloseRequested = false;
  #isPulling = true;
  #pullsAgain = true;

  /**
   * @param {any} underlying
   * @param {Strategy | undefined} strategy
   */
  constructor(underlying, strategy) {
    if (underlying.autoAllocateChunkSize) throw unavailable('autoAllocateChunkSize');
    this.#underlying = underlying;
    this.isBytes = underlying.type === 'bytes';
    this.queue = this.isBytes
      ? new SizedQueue({ ...strategy, size: (chunk) => chunk.byteLength }, 0)
      : new SizedQueue(strategy, 1);
    this.controller = new (
      this.isBytes ? ReadableByteStreamController : ReadableStreamDefaultController
    )(this);
    this.#afterPull(Promise.resolve(underlying.start?.(this.controller)));
  }

  get isOpen() {
    return this.state === 'readable' && !this.#isCloseRequested;
  }

  get wantsChunk() {
    return this.isOpen && (this.#reads.length > 0 || this.queue.room > 0);
  }

  /** @param {Promise<unknown>} pulled */
  #afterPull(pulled) {
    const proceed = () => {
      const again = this.#pullsAgain;
      this.#isPulling = this.#pullsAgain = false;
      if (again) this.#pull();
    };
    pulled.then(proceed, (error) => this.fail(error));
  }

  #pull() {
    if (!this.wantsChunk) return;
    if (this.#isPulling) return void (this.#pullsAgain = true);
    this.#isPulling = true;
    this.#afterPull(invoke(this.#underlying, 'pull', this.controller));
  }

  /** @param {unknown} value */
  enqueue(value) {
    try {
      if (this.#reads.length > 0) this.#reads.shift().resolve({ value, done: false });
      else this.queue.push(value);
    } catch (error) {
      this.fail(error);
      throw error;
    }
    this.#pull();
  }

  requestClose() {
    this.#isCloseRequested = true;
    if (this.queue.length === 0) this.#close();
  }

  #close() {
    if (this.state !== 'readable') return;
    this.state = 'closed';
    this.lock?.resolve();
    while (this.#reads.length > 0) this.#reads.shift().resolve({ value: undefined, done: true });
  }

  /** @param {unknown} error */
  rejectReads(error) {
    this.lock?.reject(error);
    while (this.#reads.length > 0) this.#reads.shift().reject(error);
  }

  /** @param {unknown} error */
  fail(error) {
    if (this.state !== 'readable') return;
    this.state = 'errored';
    this.error = error;
    this.queue.clear();
    this.rejectReads(error);
  }

  /** @returns {Promise<IteratorResult<any>>} */
  read() {
    this.isDisturbed = true;
    if (this.state === 'errored') return Promise.reject(this.error);
    if (this.state === 'closed') return Promise.resolve({ value: undefined, done: true });
    /** @type {PromiseWithResolvers<IteratorResult<any>>} */
    const request = Promise.withResolvers();
    if (this.queue.length > 0) request.resolve({ value: this.queue.shift(), done: false });
    else this.#reads.push(request);
    if (this.#isCloseRequested && this.queue.length === 0) this.#close();
    else this.#pull();
    return request.promise;
  }

  /** @param {unknown} reason */
  async cancel(reason) {
    this.isDisturbed = true;
    if (this.state === 'errored') throw this.error;
    if (this.state === 'closed') return;
    this.queue.clear();
    this.#close();
    await invoke(this.#underlying, 'cancel', reason);
  }
}
