// Reads HTTP/1.1 messages from a socket.

import { codedError } from '../../errors.js';
import { Buffer, concat } from '../buffer.js';
import { extend } from '../stream/base.js';
import { Readable } from '../stream/readable.js';

const MAX_HEAD = 16 * 1024;
const START_LINE = /^(?:([A-Z-]+) (\S+) HTTP\/(1\.[01])|HTTP\/(1\.[01]) (\d{3}) ?(.*))$/;
const SINGLE_VALUED = `age authorization content-length content-type etag expires from host
  if-modified-since if-unmodified-since last-modified location max-forwards proxy-authorization
  referer retry-after server user-agent`.split(/\s+/);

/** @type {any} */
export const IncomingMessage = /** @this {any} */ function IncomingMessage(
  /** @type {unknown} */ socket,
) {
  Readable.call(this);
  Object.assign(this, { socket, connection: socket, complete: false, aborted: false });
  Object.assign(this, { headers: {}, rawHeaders: [], trailers: {}, rawTrailers: [] });
  Object.assign(this, { url: '', method: null, statusCode: null, statusMessage: null });
};
extend(IncomingMessage, Readable, {
  _read() {
    if (!this.complete) this.socket?.resume?.();
  },
  _destroy(/** @type {unknown} */ error, /** @type {Function} */ done) {
    if (!this.complete) {
      this.aborted = true;
      this.emit('aborted');
      this.socket?.destroy();
    }
    done(this.listenerCount('error') > 0 ? error : null);
  },
  setTimeout(/** @type {number} */ delay, /** @type {Function | undefined} */ listener) {
    this.socket.setTimeout(delay, listener);
    return this;
  },
});

/** @type {(code: string, problem: string) => Error} */
const parseError = (code, problem) => codedError(Error, `HPE_${code}`, `Parse Error: ${problem}`);

/** @type {(headers: Record<string, any>, raw: string[], line: string) => void} */
const addField = (headers, raw, line) => {
  const [, name, value] = /^([^\s:]+):[ \t]*(.*?)[ \t]*$/.exec(line) ?? [];
  if (!name) throw parseError('INVALID_HEADER_TOKEN', 'Invalid header token');
  raw.push(name, value);
  const key = name.toLowerCase();
  if (key === 'set-cookie') (headers[key] ??= []).push(value);
  else if (!Object.hasOwn(headers, key)) headers[key] = value;
  else if (!SINGLE_VALUED.includes(key)) headers[key] += (key === 'cookie' ? '; ' : ', ') + value;
};

/** What to do with the body of a message whose head has been read. */
export const Body = { read: 0, none: 1, handOver: 2 };

export class MessageReader {
  #socket;
  #onHead;
  #unread = Buffer.alloc(0);
  #hasEnded = false;
  #steps = this.#messages();
  /** @type {any} */
  #message;

  /**
   * @param {any} socket
   * @param {(message: any) => number} onHead Gives one of `Body`.
   */
  constructor(socket, onHead) {
    this.#socket = socket;
    this.#onHead = onHead;
    socket.on('data', this.#onData).on('end', this.#onEnd);
    socket.on('close', () => {
      if (this.#message?.complete === false)
        this.#message.destroy(codedError(Error, 'ECONNRESET', 'aborted'));
    });
  }

  /** @param {Uint8Array} chunk */
  #onData = (chunk) => {
    this.#unread = this.#unread.length > 0 ? concat([this.#unread, chunk]) : chunk;
    try {
      this.#steps.next();
    } catch (error) {
      if (!String(Object(error).code).startsWith('HPE_')) throw error;
      this.#socket.destroy(error);
    }
  };

  #onEnd = () => {
    this.#hasEnded = true;
    this.#onData(Buffer.alloc(0));
  };

  /** Stops reading, and gives the bytes that belong to the next protocol. */
  detach() {
    this.#message = undefined;
    this.#socket.off('data', this.#onData).off('end', this.#onEnd);
    this.#socket._readableState.flowing = null;
    return this.#unread;
  }

  /** @param {number} count */
  #take(count) {
    const taken = this.#unread.subarray(0, count);
    this.#unread = this.#unread.subarray(taken.length);
    return taken;
  }

  /** @returns {Generator<undefined, string>} */
  *#line() {
    for (;;) {
      const end = this.#unread.indexOf('\r\n');
      if (end >= 0) return this.#take(end + 2).toString('latin1', 0, end);
      if (this.#unread.length > MAX_HEAD) throw parseError('HEADER_OVERFLOW', 'Header overflow');
      yield;
    }
  }

  /** @param {number} count Infinity for all that the socket sends. */
  *#content(count) {
    for (;;) {
      const piece = this.#take(count);
      count -= piece.length;
      if (piece.length > 0 && !this.#message.push(piece)) this.#socket.pause();
      if (count === 0 || (count === Infinity && this.#hasEnded)) return;
      yield;
    }
  }

  /** @param {any} message */
  *#body(message) {
    if (!/chunked/i.test(message.headers['transfer-encoding'])) {
      const length = Number(message.headers['content-length'] ?? (message.method ? 0 : Infinity));
      if (!(length >= 0))
        throw parseError('INVALID_CONTENT_LENGTH', 'Invalid character in Content-Length');
      return yield* this.#content(length);
    }
    for (let size; (size = parseInt(yield* this.#line(), 16)) !== 0; yield* this.#line()) {
      if (!(size > 0)) throw parseError('INVALID_CHUNK_SIZE', 'Invalid character in chunk size');
      yield* this.#content(size);
    }
    for (let line; (line = yield* this.#line());)
      addField(message.trailers, message.rawTrailers, line);
  }

  *#messages() {
    for (;;) {
      const start = START_LINE.exec(yield* this.#line());
      if (!start) throw parseError('INVALID_CONSTANT', 'Expected HTTP/');
      const [, method, url, version = start[4], , status, statusMessage] = start;
      const message = (this.#message = new IncomingMessage(this.#socket));
      Object.assign(
        message,
        method ? { method, url } : { statusCode: Number(status), statusMessage },
      );
      Object.assign(message, {
        httpVersion: version,
        httpVersionMajor: 1,
        httpVersionMinor: Number(version[2]),
      });
      for (let line; (line = yield* this.#line());)
        addField(message.headers, message.rawHeaders, line);
      const plan = this.#onHead(message);
      if (plan === Body.read) yield* this.#body(message);
      message.complete = true;
      message.push(null);
      if (plan === Body.handOver) return;
      this.#socket.resume();
    }
  }
}
