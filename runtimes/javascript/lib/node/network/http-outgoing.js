// Writes HTTP/1.1 messages to a socket.

import { codedError } from '../../errors.js';
import { defer } from '../../schedule.js';
import { Buffer, concat } from '../buffer.js';
import { encode } from '../encodings.js';
import { extend } from '../stream/base.js';
import { Writable } from '../stream/writable.js';
import { STATUS_CODES } from './http-names.js';

const FIELDS = Symbol('fields');

/** @param {unknown} name */
export function validateHeaderName(name) {
  if (typeof name === 'string' && /^[\w!#$%&'*+.^`|~-]+$/.test(name)) return;
  const message = `Header name must be a valid HTTP token ["${name}"]`;
  throw codedError(TypeError, 'ERR_INVALID_HTTP_TOKEN', message);
}

/** @type {(name: string, value: unknown) => void} */
export const validateHeaderValue = (name, value) => {
  if (value === undefined) {
    const message = `Invalid value "undefined" for header "${name}"`;
    throw codedError(TypeError, 'ERR_HTTP_INVALID_HEADER_VALUE', message);
  }
  if (/[^\t -~\x80-\xff]/.test(String(value))) {
    throw codedError(
      TypeError,
      'ERR_INVALID_CHAR',
      `Invalid character in header content ["${name}"]`,
    );
  }
};

/** @type {(message: any, verb: string) => void} */
const requireUnsent = (message, verb) => {
  if (!message._header) return;
  const text = `Cannot ${verb} headers after they are sent to the client`;
  throw codedError(Error, 'ERR_HTTP_HEADERS_SENT', text);
};

/** @type {(fields: Iterable<any[]>) => string} */
const fieldLines = (fields) =>
  [...fields]
    .flatMap(([name, values]) => [values].flat().map((it) => `${name}: ${it}\r\n`))
    .join('');

/**
 * Fixes the head, and with it how the body is framed.
 * @type {(message: any, startLine: string, usual: Record<string, unknown>, hasBody: boolean) => void}
 */
export const storeHead = (message, startLine, usual, hasBody) => {
  const fields = [...message[FIELDS].values()];
  fields.push(
    ...Object.entries(usual).filter(([name, value]) => value && !message.hasHeader(name)),
  );
  const isFramed = message.hasHeader('content-length') || message.hasHeader('transfer-encoding');
  if (hasBody && !isFramed) {
    const length = message._contentLength;
    fields.push(length === null ? ['Transfer-Encoding', 'chunked'] : ['Content-Length', length]);
  }
  message._header = `${startLine}\r\n${fieldLines(fields)}\r\n`;
  message.chunkedEncoding = /^transfer-encoding:.*chunked/im.test(message._header);
};

/** @type {(message: any, parts: (string | Uint8Array)[], done?: Function) => void} */
const send = (message, parts, done = () => {}) => {
  if (!message._headerSent) parts.unshift(message._header);
  message._headerSent = true;
  const bytes = concat(parts.map((it) => (typeof it === 'string' ? encode(it, 'latin1') : it)));
  if (!message.socket) message.once('socket', () => message.socket.write(bytes, () => done()));
  else if (message.socket.writable && bytes.length > 0) message.socket.write(bytes, () => done());
  else defer(() => done());
};

/** @type {any} */
export const OutgoingMessage = /** @this {any} */ function OutgoingMessage() {
  Writable.call(this, { autoDestroy: false });
  Object.defineProperty(this, FIELDS, { value: new Map() });
  Object.assign(this, { socket: null, finished: false, _header: null, _headerSent: false });
  Object.assign(this, { _contentLength: null, _hasBody: true, _trailer: '' });
};
extend(OutgoingMessage, Writable, {
  get connection() {
    return this.socket;
  },
  get headersSent() {
    return Boolean(this._header);
  },
  setHeader(/** @type {string} */ name, /** @type {unknown} */ value) {
    requireUnsent(this, 'set');
    validateHeaderName(name);
    validateHeaderValue(name, value);
    this[FIELDS].set(name.toLowerCase(), [name, value]);
    return this;
  },
  setHeaders(/** @type {Iterable<[string, unknown]>} */ headers) {
    for (const [name, value] of headers)
      this[name === 'set-cookie' ? 'appendHeader' : 'setHeader'](name, value);
    return this;
  },
  appendHeader(/** @type {string} */ name, /** @type {unknown} */ value) {
    return this.setHeader(
      name,
      this.hasHeader(name) ? [this.getHeader(name), value].flat() : value,
    );
  },
  getHeader(/** @type {string} */ name) {
    return this[FIELDS].get(name.toLowerCase())?.[1];
  },
  getHeaders() {
    const pairs = [...this[FIELDS]].map(([key, [, value]]) => [key, value]);
    return Object.setPrototypeOf(Object.fromEntries(pairs), null);
  },
  getHeaderNames() {
    return [...this[FIELDS].keys()];
  },
  getRawHeaderNames() {
    return [...this[FIELDS].values()].map(([name]) => name);
  },
  hasHeader(/** @type {string} */ name) {
    return this[FIELDS].has(name.toLowerCase());
  },
  removeHeader(/** @type {string} */ name) {
    requireUnsent(this, 'remove');
    this[FIELDS].delete(name.toLowerCase());
  },
  addTrailers(/** @type {object} */ fields) {
    this._trailer = fieldLines(Array.isArray(fields) ? fields : Object.entries(fields));
  },
  flushHeaders() {
    if (!this._header) this._implicitHeader();
    send(this, []);
  },
  setTimeout(/** @type {number} */ delay, /** @type {Function | undefined} */ listener) {
    if (listener) this.once('timeout', listener);
    this.socket?.setTimeout(delay);
    return this;
  },
  write(/** @type {unknown[]} */ ...args) {
    if (!this._header) this._implicitHeader();
    return Writable.prototype.write.apply(this, args);
  },
  end(/** @type {any[]} */ ...args) {
    const [chunk, encoding] = args.filter((it) => typeof it !== 'function');
    if (this.finished && !chunk) return this;
    if (!this._header) {
      this._contentLength = chunk ? Buffer.byteLength(chunk, encoding) : 0;
      this._implicitHeader();
    }
    this.finished = true;
    return Writable.prototype.end.apply(this, args);
  },
  _write(/** @type {Uint8Array} */ chunk, /** @type {string} */ _, /** @type {Function} */ done) {
    const framed = this.chunkedEncoding
      ? [`${chunk.length.toString(16)}\r\n`, chunk, '\r\n']
      : [chunk];
    send(this, this._hasBody && chunk.length > 0 ? framed : [], done);
  },
  _final(/** @type {Function} */ done) {
    send(this, this._hasBody && this.chunkedEncoding ? [`0\r\n${this._trailer}\r\n`] : [], done);
  },
});

/** @type {any} */
export const ServerResponse = /** @this {any} */ function ServerResponse(
  /** @type {any} */ request,
) {
  OutgoingMessage.call(this);
  const shouldKeepAlive =
    request.httpVersion === '1.1' && !/close/i.test(request.headers?.connection);
  Object.assign(this, {
    req: request,
    sendDate: true,
    shouldKeepAlive,
    _hasBody: request.method !== 'HEAD',
  });
};
extend(ServerResponse, OutgoingMessage, {
  statusCode: 200,
  statusMessage: undefined,
  assignSocket(/** @type {unknown} */ socket) {
    this.socket = socket;
    this.emit('socket', socket);
  },
  writeContinue() {
    this.socket.write('HTTP/1.1 100 Continue\r\n\r\n');
  },
  writeHead(/** @type {number} */ status, /** @type {any} */ words, /** @type {any} */ headers) {
    requireUnsent(this, 'write');
    if (!(status >= 100 && status <= 999)) {
      throw codedError(
        RangeError,
        'ERR_HTTP_INVALID_STATUS_CODE',
        `Invalid status code: ${status}`,
      );
    }
    if (typeof words === 'string') this.statusMessage = words;
    else headers ??= words;
    this.statusCode = status | 0;
    this.statusMessage ||= STATUS_CODES[status] ?? 'unknown';
    const list = Array.isArray(headers) ? headers : Object.entries(headers ?? {});
    const flat = Array.isArray(list[0]) ? list.flat() : list;
    for (let i = 0; i < flat.length; i += 2) this.removeHeader(flat[i]);
    for (let i = 0; i < flat.length; i += 2) this.appendHeader(flat[i], flat[i + 1]);
    if (status < 200 || status === 204 || status === 304) this._hasBody = false;
    if (/close/i.test(this.getHeader('connection'))) this.shouldKeepAlive = false;
    const usual = {
      Date: this.sendDate && new Date().toUTCString(),
      Connection: this.shouldKeepAlive ? 'keep-alive' : 'close',
      'Keep-Alive': this.shouldKeepAlive && !this.hasHeader('connection') && 'timeout=5',
    };
    const isFramed = this._hasBody && this.req.httpVersion !== '1.0';
    storeHead(this, `HTTP/1.1 ${this.statusCode} ${this.statusMessage}`, usual, isFramed);
    return this;
  },
  _implicitHeader() {
    this.writeHead(this.statusCode);
  },
  _destroy(/** @type {unknown} */ error, /** @type {Function} */ done) {
    if (!this.writableFinished) this.socket?.destroy();
    done(error);
  },
});
