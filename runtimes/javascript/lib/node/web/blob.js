// `Blob` and `File`.

import { codedError, invalidType } from '../../errors.js';
import { loadPart } from '../../lazy.js';
import { concat } from '../buffer.js';
import { bytesOf, encode } from '../encodings.js';
import { TextDecoder } from '../text-coding.js';
import { COMPARED } from '../types.js';
import { CLONE } from './clone.js';
import { showAs } from './show.js';

/** @type {(blob: Blob) => Uint8Array} */
export let contentsOf;

export class Blob {
  #bytes;
  #type;

  static {
    contentsOf = (blob) => blob.#bytes;
  }

  /**
   * @param {any} [parts]
   * @param {{type?: string, endings?: string}} [options]
   */
  constructor(parts = [], options) {
    if (typeof parts !== 'object' || !parts?.[Symbol.iterator]) {
      throw invalidType('sources', 'a sequence', parts);
    }
    /** @param {string} text */
    const fromText = (text) =>
      encode(options?.endings === 'native' ? text.replace(/\r\n?/g, '\n') : text);
    this.#bytes = concat(
      Array.from(parts, (it) =>
        it instanceof Blob ? it.#bytes : (bytesOf(it) ?? fromText(`${it}`)),
      ),
    );
    const type = String(options?.type ?? '');
    this.#type = /[^ -~]/.test(type) ? '' : type.toLowerCase();
  }

  get size() {
    return this.#bytes.length;
  }

  get type() {
    return this.#type;
  }

  /** @type {(start?: number, end?: number, type?: string) => Blob} */
  slice(start, end, type) {
    return new Blob([this.#bytes.subarray(start, end)], { type });
  }

  async arrayBuffer() {
    return new Uint8Array(this.#bytes).buffer;
  }

  async bytes() {
    return new Uint8Array(this.#bytes);
  }

  async text() {
    return new TextDecoder().decode(this.#bytes);
  }

  stream() {
    return loadPart('node/web/streams/readable.js').streamOfBytes(new Uint8Array(this.#bytes));
  }

  [COMPARED]() {
    return [this.#type, this.#bytes];
  }

  [CLONE]() {
    return this.slice(0, undefined, this.#type);
  }
}
showAs(Blob, 'size type');

export class File extends Blob {
  #name;
  #lastModified;

  /**
   * @param {unknown} parts
   * @param {unknown} name
   * @param {{type?: string, lastModified?: number}} [options]
   */
  constructor(parts, name, options) {
    if (arguments.length < 2) {
      const message = 'The "fileBits" and "fileName" arguments must be specified';
      throw codedError(TypeError, 'ERR_MISSING_ARGS', message);
    }
    super(parts, options);
    this.#name = String(name);
    this.#lastModified = Number(options?.lastModified ?? Date.now()) || 0;
  }

  get name() {
    return this.#name;
  }

  get lastModified() {
    return this.#lastModified;
  }
}
showAs(File, 'size type name lastModified');
