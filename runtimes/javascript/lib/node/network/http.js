// `http` and `https`. Each request has a connection of its own.

import { codedError, unavailable, withMissing } from '../../errors.js';
import { defer } from '../../schedule.js';
import { onAbort } from '../aborting.js';
import { Buffer } from '../buffer.js';
import { EventEmitter } from '../events.js';
import { extend } from '../stream/base.js';
import { urlToHttpOptions } from '../url/index.js';
import { URL } from '../url/url.js';
import { isLoopback } from './absence.js';
import { Body, IncomingMessage, MessageReader } from './http-incoming.js';
import { METHODS, STATUS_CODES } from './http-names.js';
import {
  OutgoingMessage,
  ServerResponse,
  storeHead,
  validateHeaderName,
  validateHeaderValue,
} from './http-outgoing.js';
import { Server } from './http-server.js';
import { connect } from './net.js';

/** @type {(protocol: string, defaultPort: number) => any} */
const agentClass = (protocol, defaultPort) => {
  /** @type {(this: any, options?: object) => void} */
  const Agent = function (options) {
    if (!(this instanceof Agent)) return Reflect.construct(Agent, [options]);
    Object.assign(this, { protocol, defaultPort, options: { ...options }, maxSockets: Infinity });
    Object.assign(this, { requests: {}, sockets: {}, freeSockets: {} }, options);
  };
  // It keeps no connections, so has none to destroy.
  extend(Agent, EventEmitter, { createConnection: connect, destroy() {} });
  return Agent;
};

/** @type {(args: any[]) => [Record<string, any>, Function | undefined]} */
const requestArguments = (args) => {
  const parts = args
    .filter((it) => typeof it !== 'function')
    .map((it) =>
      typeof it === 'string' || it instanceof URL ? urlToHttpOptions(new URL(it)) : it,
    );
  return [Object.assign({}, ...parts), args.find((it) => typeof it === 'function')];
};

/** @type {(request: any, socket: any) => void} */
const awaitResponse = (request, socket) => {
  const listeners = Object.entries({
    error: (/** @type {unknown} */ error) => request.destroy(error),
    timeout: () => request.emit('timeout'),
    close: () => request.destroy(),
  });
  for (const [name, listener] of listeners) socket.on(name, listener);
  const reader = new MessageReader(socket, (response) => {
    const { statusCode } = response;
    if (statusCode < 200 && statusCode !== 101) {
      request.emit(statusCode === 100 ? 'continue' : 'information', response);
      return Body.none;
    }
    [request.res, response.req] = [response, request];
    if (statusCode === 101) {
      for (const [name, listener] of listeners) socket.off(name, listener);
      if (request.emit('upgrade', response, socket, reader.detach())) request.socket = null;
      request.destroy();
      return Body.handOver;
    }
    response.on('end', () => socket.destroy());
    if (!request.emit('response', response)) response.resume();
    return request.method === 'HEAD' || statusCode === 204 || statusCode === 304
      ? Body.none
      : Body.read;
  });
};

/** @type {any} */
export const ClientRequest = /** @this {any} */ function ClientRequest(
  /** @type {any[]} */ ...args
) {
  const [options, onResponse] = requestArguments(args);
  OutgoingMessage.call(this);
  const protocol = options.protocol ?? 'http:';
  const host = options.hostname ?? options.host ?? 'localhost';
  if (protocol === 'https:' && isLoopback(host)) throw unavailable('TLS', 'Use http');
  const port = Number(options.port) || (protocol === 'https:' ? 443 : 80);
  const method = (options.method ?? 'GET').toUpperCase();
  Object.assign(this, {
    protocol,
    host,
    method,
    path: options.path || '/',
    res: null,
    aborted: false,
  });
  if (/[^!-\xff]/.test(this.path)) {
    throw codedError(
      TypeError,
      'ERR_UNESCAPED_CHARACTERS',
      'Request path contains unescaped characters',
    );
  }
  for (const [name, value] of Object.entries(options.headers ?? {})) this.setHeader(name, value);
  if (!this.hasHeader('host')) this.setHeader('Host', port === 80 ? host : `${host}:${port}`);
  if (options.auth && !this.hasHeader('authorization')) {
    this.setHeader('Authorization', `Basic ${Buffer.from(options.auth).toString('base64')}`);
  }
  if (onResponse) this.once('response', onResponse);
  this.socket = connect({ host, port, path: options.socketPath, timeout: options.timeout });
  awaitResponse(this, this.socket);
  defer(() => this.socket && this.emit('socket', this.socket));
  this.once(
    'close',
    onAbort(options.signal, (error) => this.destroy(error)),
  );
  if (this.hasHeader('expect')) this.flushHeaders();
};
extend(ClientRequest, OutgoingMessage, {
  _implicitHeader() {
    const hasBody = this._contentLength !== 0 || !/^(?:GET|HEAD|DELETE|OPTIONS)$/.test(this.method);
    storeHead(this, `${this.method} ${this.path} HTTP/1.1`, { Connection: 'keep-alive' }, hasBody);
  },
  _destroy(/** @type {unknown} */ error, /** @type {Function} */ done) {
    this.socket?.destroy();
    done(error ?? (this.res ? null : codedError(Error, 'ECONNRESET', 'socket hang up')));
  },
  abort() {
    this.aborted = true;
    defer(() => this.emit('abort'));
    this.destroy();
  },
  setNoDelay() {},
  setSocketKeepAlive() {},
});

/** @type {(protocol: string, port: number) => object} */
const clientFor = (protocol, port) => {
  const Agent = agentClass(protocol, port);
  /** @param {unknown[]} args */
  const request = (...args) => {
    const given = requestArguments(args)[0].protocol ?? protocol;
    if (given === protocol) return new ClientRequest(...args, { protocol });
    const message = `Protocol "${given}" not supported. Expected "${protocol}"`;
    throw codedError(TypeError, 'ERR_INVALID_PROTOCOL', message);
  };
  const get = (/** @type {unknown[]} */ ...args) => request(...args).end();
  return { Agent, get, globalAgent: new Agent({ keepAlive: true }), request };
};

export const http = {
  ...clientFor('http:', 80),
  ClientRequest,
  IncomingMessage,
  METHODS,
  OutgoingMessage,
  STATUS_CODES,
  Server,
  ServerResponse,
  createServer: (/** @type {unknown[]} */ ...args) => new Server(...args),
  maxHeaderSize: 16384,
  validateHeaderName,
  validateHeaderValue,
};

export const https = withMissing(clientFor('https:', 443), 'https', 'Server createServer');
