// The private members of Node's zlib streams, through which tar and pngjs work synchronously.

import { Buffer } from '../buffer.js';

/** @import { Codec } from './codec.js' */

/** @type {(stream: any, codec: Codec) => void} */
export const addInternals = (stream, codec) => {
  /** The room left in the output, and the input left unread. */
  const state = new Uint32Array(2);
  /** @type {(flush: number, input: Uint8Array, from: number, length: number, output: Uint8Array, to: number, room: number) => void} */
  const writeSync = (flush, input, from, length, output, to, room) => {
    const [, unread, left] = codec.step(
      input.subarray(from, from + length),
      output.subarray(to, to + room),
      flush,
    );
    state.set([left, unread]);
  };
  Object.assign(stream, {
    _chunkSize: codec.chunkSize,
    _finishFlushFlag: codec.lastFlush,
    // The codec is freed with its stream.
    _handle: { writeSync, close() {} },
    _outBuffer: Buffer.alloc(codec.chunkSize),
    _outOffset: 0,
    _writeState: state,
  });
};
