// One compression or decompression in progress, with Node's options and errors.

import { codedError, invalidType, outOfRange, requireType } from '../../errors.js';
import { native } from '../../native.js';
import { asBuffer } from '../buffer.js';
import { bytesOf } from '../encodings.js';
import { codes, constants } from './constants.js';

const { Z_BUF_ERROR, Z_NEED_DICT, Z_STREAM_END } = constants;
const [DEFLATE, INFLATE, BROTLI_ENCODE, BROTLI_DECODE] = [0, 1, 2, 3];
const GZIP_MAGIC = 0x1f;

/** @typedef {{kind: number, window?: (bits: number) => number}} Format */

/**
 * zlib is told a format's framing through the size of the window.
 * @type {Record<string, Format>}
 */
export const FORMATS = {
  Deflate: { kind: DEFLATE, window: (bits) => bits },
  Inflate: { kind: INFLATE, window: (bits) => bits },
  Gzip: { kind: DEFLATE, window: (bits) => bits + 16 },
  Gunzip: { kind: INFLATE, window: (bits) => bits + 16 },
  DeflateRaw: { kind: DEFLATE, window: (bits) => -Math.max(bits, 9) },
  InflateRaw: { kind: INFLATE, window: (bits) => -bits },
  Unzip: { kind: INFLATE, window: (bits) => bits + 32 },
  BrotliCompress: { kind: BROTLI_ENCODE },
  BrotliDecompress: { kind: BROTLI_DECODE },
};

/** @type {(value: any, name: string, lowest: number, highest: number, usual: number) => number} */
export const numberOption = (value, name, lowest, highest, usual) => {
  if (value === undefined || Number.isNaN(value)) return usual;
  requireType(value, 'number', name);
  if (value >= lowest && value <= highest) return value;
  const range = highest === Infinity ? `>= ${lowest}` : `>= ${lowest} and <= ${highest}`;
  throw outOfRange(name, range, value);
};

/** @type {(message: string, errno: number, code?: string) => Error} */
const zlibError = (message, errno, code = codes[errno]) =>
  Object.assign(new Error(message), { errno, code });

export class Codec {
  /** Of the input. */
  bytesTaken = 0;
  /** Whether input went on past the end of the compressed data. */
  hasSurplus = false;
  /** @type {object} */
  handle = {};
  #name;
  #options;
  #output = new Uint8Array(0);
  /** @type {number | undefined} */
  #firstByte;

  /**
   * @param {string} name
   * @param {Record<string, any>} options
   */
  constructor(name, options) {
    this.#name = name;
    this.#options = options;
    this.isBrotli = !FORMATS[name].window;
    /** The kind of flush that ends the data. */
    this.end = this.isBrotli ? constants.BROTLI_OPERATION_FINISH : constants.Z_FINISH;
    const highest = this.isBrotli ? constants.BROTLI_OPERATION_EMIT_METADATA : constants.Z_BLOCK;
    this.usualFlush = numberOption(options.flush, 'options.flush', 0, highest, 0);
    this.lastFlush = numberOption(options.finishFlush, 'options.finishFlush', 0, highest, this.end);
    this.chunkSize = numberOption(options.chunkSize, 'options.chunkSize', 64, Infinity, 16384);
    this.reset();
  }

  reset() {
    const { kind, window } = FORMATS[this.#name];
    if (window) return this.#startZlib(kind, window);
    this.handle = native.newCodec(kind);
    for (const [key, value] of Object.entries(this.#options.params ?? {})) {
      if (!/^[0-8]$/.test(key)) {
        const message = `${key} is not a valid Brotli parameter`;
        throw codedError(RangeError, 'ERR_BROTLI_INVALID_PARAM', message);
      }
      if (typeof value !== 'boolean') requireType(value, 'number', 'options.params[key]');
      if (!native.tuneCodec(this.handle, Number(key), Number(value))) {
        throw codedError(Error, 'ERR_ZLIB_INITIALIZATION_FAILED', 'Initialization failed');
      }
    }
  }

  /** @type {(kind: number, window: (bits: number) => number) => void} */
  #startZlib(kind, window) {
    const { windowBits, level, memLevel, strategy, dictionary } = this.#options;
    const headerDecides = windowBits === 0 && kind === INFLATE && this.#name !== 'InflateRaw';
    const fewest = this.#name === 'Gzip' ? 9 : 8;
    this.handle = native.newCodec(
      kind,
      window(headerDecides ? 0 : numberOption(windowBits, 'options.windowBits', fewest, 15, 15)),
      numberOption(level, 'options.level', -1, 9, -1),
      numberOption(memLevel, 'options.memLevel', 1, 9, 8),
      numberOption(strategy, 'options.strategy', 0, constants.Z_FIXED, 0),
    );
    if (dictionary === undefined) return;
    const words = bytesOf(dictionary);
    if (!words) throw invalidType('options.dictionary', 'an instance of Buffer', dictionary);
    // The other formats ask for it, or cannot have one.
    if (/^Deflate|Raw$/.test(this.#name)) native.setDictionary(this.handle, words);
  }

  #supplyDictionary() {
    const words = bytesOf(this.#options.dictionary);
    if (!words) throw zlibError('Missing dictionary', Z_NEED_DICT);
    if (!native.setDictionary(this.handle, words)) throw zlibError('Bad dictionary', Z_NEED_DICT);
  }

  /** @type {(status: number, fault: string | undefined) => Error} */
  #failure(status, fault) {
    if (!this.isBrotli) return zlibError(fault ?? 'zlib error', status);
    return fault
      ? zlibError('Decompression failed', status, `ERR_${fault}`)
      : zlibError('Compression failed', -1, 'ERR_BROTLI_COMPRESSION_FAILED');
  }

  /**
   * One call of the library. Gives its status, the input that it left, and the output's room.
   * @type {(input: Uint8Array, output: Uint8Array, flush: number) => number[]}
   */
  step(input, output, flush) {
    const [status, unread, room, fault] = native.runCodec(this.handle, input, output, flush);
    if (status < 0) throw this.#failure(status, fault);
    if (status === 0 && room > 0 && flush === this.end)
      throw zlibError('unexpected end of file', Z_BUF_ERROR);
    this.bytesTaken += input.length - unread;
    return [status, unread, room];
  }

  /**
   * Yields the output a piece at a time, so that the caller can wait or give up between them.
   * @param {Uint8Array} input
   * @param {number} flush
   */
  *run(input, flush) {
    this.#firstByte ??= input[0];
    const hasMembers = /^(?:Gunzip|Unzip)$/.test(this.#name) && this.#firstByte === GZIP_MAGIC;
    for (;;) {
      if (this.#output.length === 0) this.#output = new Uint8Array(this.chunkSize);
      const output = this.#output;
      const [status, unread, room] = this.step(input, output, flush);
      input = input.subarray(input.length - unread);
      this.#output = output.subarray(output.length - room);
      if (room < output.length) yield asBuffer(output.subarray(0, output.length - room));

      if (status === Z_NEED_DICT) this.#supplyDictionary();
      // Zeros after a gzip member are padding, and anything else is the next member.
      else if (status === Z_STREAM_END && hasMembers && input[0]) this.reset();
      else if (status === Z_STREAM_END || room > 0) break;
    }
    this.hasSurplus = input.length > 0;
  }
}
