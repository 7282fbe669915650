// `WritableStream`, its writer and its controller.

import { native, PromiseState } from '../../../native.js';
import { AbortController } from '../abort.js';
import { showAs } from '../show.js';
import { invalidState, invoke, quietPromise, SizedQueue } from './queuing.js';

/** @import { Strategy } from './queuing.js' */

export class WritableStreamDefaultController {
  #sink;

  /** @param {Sink} sink */
  constructor(sink) {
    this.#sink = sink;
  }

  get signal() {
    return this.#sink.aborter.signal;
  }

  /** @param {unknown} [error] */
  error(error) {
    this.#sink.fail(error);
  }
}
showAs(WritableStreamDefaultController, '');

class Sink {
  /** @type {'writable' | 'erroring' | 'errored' | 'closed'} */
  state = 'writable';
  /** @type {unknown} */
  error;
  isLocked = false;
  aborter = new AbortController();
  controller = new WritableStreamDefaultController(this);
  closed = quietPromise();
  /** Pending while the queue is full. */
  ready = quietPromise();
  #underlying;
  #isBusy = true;
  /** @type {PromiseWithResolvers<void> | undefined} */
  #closing;
  /** @type {PromiseWithResolvers<void> | undefined} */
  #aborting;

  /**
   * @param {any} underlying
   * @param {Strategy | undefined} strategy
   */
  constructor(underlying, strategy) {
    this.#underlying = underlying;
    this.queue = new SizedQueue(strategy, 1);
    if (this.queue.room > 0) this.ready.resolve(undefined);
    this.#await(Promise.resolve(underlying.start?.(this.controller)), quietPromise(), () => {});
  }

  /** @type {(work: Promise<unknown>, request: PromiseWithResolvers<void>, onSuccess: () => void) => Promise<void>} */
  async #await(work, request, onSuccess) {
    this.#isBusy = true;
    try {
      await work;
      request.resolve();
      onSuccess();
    } catch (error) {
      request.reject(error);
      this.fail(error);
    }
    this.#isBusy = false;
    this.#advance();
  }

  #advance() {
    if (this.#isBusy) return;
    if (this.state === 'erroring') return this.#finishFailing();
    if (this.state !== 'writable') return;
    this.#isBusy = this.queue.length > 0 || this.#closing !== undefined;
    if (this.queue.length > 0) {
      const { chunk, request } = this.queue.first;
      this.#await(invoke(this.#underlying, 'write', chunk, this.controller), request, () => {
        this.queue.shift();
        if (this.queue.room > 0) this.ready.resolve(undefined);
      });
    } else if (this.#closing) {
      this.#await(invoke(this.#underlying, 'close'), this.#closing, () => {
        this.state = 'closed';
        this.#aborting?.resolve();
        this.closed.resolve(undefined);
      });
    }
  }

  #renewReady() {
    if (native.promiseState(this.ready.promise) !== PromiseState.pending)
      this.ready = quietPromise();
  }

  /** @param {unknown} error */
  fail(error) {
    if (this.state !== 'writable') return;
    this.state = 'erroring';
    this.error = error;
    this.#renewReady();
    this.ready.reject(error);
    this.#advance();
  }

  #finishFailing() {
    this.state = 'errored';
    while (this.queue.length > 0) this.queue.shift().request.reject(this.error);
    this.#closing?.reject(this.error);
    this.#aborting?.resolve(invoke(this.#underlying, 'abort', this.error));
    this.closed.reject(this.error);
  }

  #refusal() {
    if (this.state === 'erroring' || this.state === 'errored') return Promise.reject(this.error);
    return this.#closing && Promise.reject(invalidState('WritableStream is closed'));
  }

  /** @param {unknown} chunk */
  write(chunk) {
    const refusal = this.#refusal();
    if (refusal) return refusal;
    const request = Promise.withResolvers();
    try {
      this.queue.push({ chunk, request }, chunk);
    } catch (error) {
      this.fail(error);
      return Promise.reject(error);
    }
    if (this.queue.room <= 0) this.#renewReady();
    this.#advance();
    return request.promise;
  }

  close() {
    const refusal = this.#refusal();
    if (refusal) return refusal;
    const { promise } = (this.#closing = Promise.withResolvers());
    this.ready.resolve(undefined);
    this.#advance();
    return promise;
  }

  /** @param {unknown} reason */
  async abort(reason) {
    if (this.state === 'writable') {
      this.#aborting = Promise.withResolvers();
      this.aborter.abort(reason);
      this.fail(reason);
    }
    await this.#aborting?.promise;
  }
}

/** @type {(stream: WritableStream) => Sink} */
export let sinkOf;

const released = () => Promise.reject(invalidState('Writer is not bound to a WritableStream'));

export class WritableStreamDefaultWriter {
  /** @type {Sink | undefined} */
  #sink;

  /** @param {WritableStream} stream */
  constructor(stream) {
    if (stream.locked) throw invalidState('WritableStream is locked');
    this.#sink = sinkOf(stream);
    this.#sink.isLocked = true;
  }

  get closed() {
    return this.#sink?.closed.promise ?? released();
  }

  get ready() {
    return this.#sink?.ready.promise ?? released();
  }

  get desiredSize() {
    if (!this.#sink) throw invalidState('Writer is not bound to a WritableStream');
    const { state, queue } = this.#sink;
    return state === 'writable' ? queue.room : state === 'closed' ? 0 : null;
  }

  /** @param {unknown} [chunk] */
  write(chunk) {
    return this.#sink?.write(chunk) ?? released();
  }

  close() {
    return this.#sink?.close() ?? released();
  }

  /** @param {unknown} [reason] */
  abort(reason) {
    return this.#sink?.abort(reason) ?? released();
  }

  releaseLock() {
    if (this.#sink) this.#sink.isLocked = false;
    this.#sink = undefined;
  }
}
showAs(WritableStreamDefaultWriter, 'desiredSize');

export class WritableStream {
  #sink;

  static {
    sinkOf = (stream) => stream.#sink;
  }

  /**
   * @param {object} [underlying]
   * @param {Strategy} [strategy]
   */
  constructor(underlying = {}, strategy = undefined) {
    this.#sink = new Sink(underlying, strategy);
  }

  get locked() {
    return this.#sink.isLocked;
  }

  get state() {
    return this.#sink.state;
  }

  /** @param {unknown} [reason] */
  async abort(reason) {
    if (this.locked) throw invalidState('WritableStream is locked');
    await this.#sink.abort(reason);
  }

  async close() {
    if (this.locked) throw invalidState('WritableStream is locked');
    await this.#sink.close();
  }

  getWriter() {
    return new WritableStreamDefaultWriter(this);
  }
}
showAs(WritableStream, 'locked state');
