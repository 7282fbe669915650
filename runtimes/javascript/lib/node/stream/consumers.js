// `stream/consumers`.

import { loadPart } from '../../lazy.js';
import { Buffer, concat } from '../buffer.js';
import { TextDecoder } from '../text-coding.js';

/** @typedef {AsyncIterable<unknown>} Chunks */

/** @param {Chunks} chunks */
const buffer = async (chunks) => concat(await Array.fromAsync(chunks, (it) => Buffer.from(it)));

/** @param {Chunks} chunks */
const text = async (chunks) => new TextDecoder().decode(await buffer(chunks));

export const consumers = {
  arrayBuffer: async (/** @type {Chunks} */ chunks) => new Uint8Array(await buffer(chunks)).buffer,
  blob: async (/** @type {Chunks} */ chunks) =>
    new (loadPart('node/web/blob.js').Blob)([await buffer(chunks)]),
  buffer,
  json: async (/** @type {Chunks} */ chunks) => JSON.parse(await text(chunks)),
  text,
};
