// `TransformStream`, and the ones that code text and compress bytes.

import { invalidType, invalidValue } from '../../../errors.js';
import { loadPart } from '../../../lazy.js';
import { bytesOf, encode } from '../../encodings.js';
import { TextDecoder } from '../../text-coding.js';
import { showAs } from '../show.js';
import { invalidState, invoke } from './queuing.js';
import { ReadableStream, sourceOf } from './readable.js';
import { sinkOf, WritableStream } from './writable.js';

/** @import { Strategy } from './queuing.js' */

export class TransformStreamDefaultController {
  #source;
  #stopWriting;

  /**
   * @param {ReadableStream} readable
   * @param {(error: unknown) => void} stopWriting
   */
  constructor(readable, stopWriting) {
    this.#source = sourceOf(readable);
    this.#stopWriting = stopWriting;
  }

  get desiredSize() {
    return this.#source.controller.desiredSize;
  }

  /** @param {unknown} [chunk] */
  enqueue(chunk) {
    if (!this.#source.isOpen) throw invalidState('Unable to enqueue');
    this.#source.enqueue(chunk);
  }

  /** @param {unknown} [error] */
  error(error) {
    this.#source.fail(error);
    this.#stopWriting(error);
  }

  terminate() {
    this.#source.requestClose();
    this.#stopWriting(invalidState('TransformStream has been terminated'));
  }
}

export class TransformStream {
  #readable;
  #writable;

  /**
   * @param {any} [transformer]
   * @param {Strategy} [writing]
   * @param {Strategy} [reading]
   */
  constructor(transformer = {}, writing = undefined, reading = undefined) {
    const started = Promise.withResolvers();
    const start = () => started.promise;
    let wake = () => {};
    /** @param {unknown} error */
    const stopWriting = (error) => {
      sink.fail(error);
      wake();
    };
    /** @type {(name: string, ...args: unknown[]) => Promise<void>} */
    const run = (name, ...args) =>
      invoke(transformer, name, ...args).catch((error) => {
        controller.error(error);
        throw error;
      });
    /** @param {unknown} reason */
    const cancel = (reason) => run('cancel', reason).then(() => controller.error(reason));
    /** @param {unknown} chunk */
    const write = async (chunk) => {
      if (!source.wantsChunk) await new Promise((resolve) => (wake = () => resolve(null)));
      if (sink.state !== 'writable') throw sink.error;
      if (transformer.transform) await run('transform', chunk, controller);
      else controller.enqueue(chunk);
    };
    const close = async () => {
      await run('flush', controller);
      if (source.state === 'errored') throw source.error;
      source.requestClose();
    };
    const pull = () => wake();
    const strategy = { highWaterMark: reading?.highWaterMark ?? 0, size: reading?.size };
    this.#readable = new ReadableStream({ start, pull, cancel }, strategy);
    this.#writable = new WritableStream({ start, write, close, abort: cancel }, writing);
    const [source, sink] = [sourceOf(this.#readable), sinkOf(this.#writable)];
    const controller = new TransformStreamDefaultController(this.#readable, stopWriting);
    started.resolve(transformer.start?.(controller));
  }

  get readable() {
    return this.#readable;
  }

  get writable() {
    return this.#writable;
  }
}
showAs(TransformStream, 'readable writable');

/**
 * A transformer from a function that gives the outputs for a chunk, or for the end.
 * @param {(chunk: any, isEnd: boolean) => Iterable<{length: number}>} convert
 */
function converter(convert) {
  /** @type {(chunk: unknown, controller: TransformStreamDefaultController, isEnd?: boolean) => void} */
  const transform = (chunk, controller, isEnd = false) => {
    for (const piece of convert(chunk, isEnd)) if (piece.length > 0) controller.enqueue(piece);
  };
  return {
    transform,
    flush: (/** @type {any} */ controller) => transform(undefined, controller, true),
  };
}

export class TextEncoderStream extends TransformStream {
  encoding = 'utf-8';

  constructor() {
    let held = '';
    super(
      converter((chunk, isEnd) => {
        const text = isEnd ? held : held + String(chunk);
        held = !isEnd && /[\ud800-\udbff]/.test(text.slice(-1)) ? text.slice(-1) : '';
        return [encode(held ? text.slice(0, -1) : text)];
      }),
    );
  }
}

export class TextDecoderStream extends TransformStream {
  /** @param {any[]} args As for `TextDecoder`. */
  constructor(...args) {
    const decoder = new TextDecoder(...args);
    super(converter((chunk, isEnd) => [decoder.decode(chunk, { stream: !isEnd })]));
    const { encoding, fatal, ignoreBOM } = decoder;
    Object.assign(this, { encoding, fatal, ignoreBOM });
  }
}

/** @type {(format: string, names: string[]) => object} */
const zlibTransformer = (format, names) => {
  const name = names[['deflate', 'deflate-raw', 'gzip'].indexOf(format)];
  if (!name) throw invalidValue('format', format);
  const codec = new (loadPart('node/zlib/codec.js').Codec)(name, {});
  return converter((chunk, isEnd) => {
    const bytes = isEnd
      ? new Uint8Array(0)
      : typeof chunk === 'string'
        ? encode(chunk)
        : bytesOf(chunk);
    if (!bytes) throw invalidType('chunk', 'an instance of Buffer, TypedArray, or DataView', chunk);
    return codec
      .run(bytes, isEnd ? codec.end : 0)
      .map((/** @type {Uint8Array} */ it) => new Uint8Array(it));
  });
};

export class CompressionStream extends TransformStream {
  /** @param {string} format */
  constructor(format) {
    super(zlibTransformer(format, ['Deflate', 'DeflateRaw', 'Gzip']));
  }
}

export class DecompressionStream extends TransformStream {
  /** @param {string} format */
  constructor(format) {
    super(zlibTransformer(format, ['Inflate', 'InflateRaw', 'Gunzip']));
  }
}
