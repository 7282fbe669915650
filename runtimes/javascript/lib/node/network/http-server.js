// `http.Server`.

import { extend } from '../stream/base.js';
import { Body, MessageReader } from './http-incoming.js';
import { ServerResponse } from './http-outgoing.js';
import { Server as NetServer } from './net-server.js';

/** Each connection, and the responses that it still owes, in order. */
const OWED = Symbol('owed');

/** @type {(server: any, socket: any, owed: any[], request: any) => void} */
const respond = (server, socket, owed, request) => {
  const response = new ServerResponse(request);
  if (owed.push(response) === 1) response.assignSocket(socket);
  response.on('finish', () => {
    owed.shift();
    request.resume();
    response.destroy();
    if (!response.shouldKeepAlive || !server.listening) socket.destroySoon();
    else owed[0]?.assignSocket(socket);
  });
  const expects = /^100-continue$/i.test(request.headers.expect);
  if (expects && server.emit('checkContinue', request, response)) return;
  if (expects) response.writeContinue();
  server.emit('request', request, response);
};

/** @type {(server: any, socket: any) => void} */
const serve = (server, socket) => {
  /** @type {any[]} */
  const owed = [];
  server[OWED].set(socket, owed);
  if (server.timeout) socket.setTimeout(server.timeout);
  const listeners = Object.entries({
    error: (/** @type {unknown} */ error) => server.emit('clientError', error, socket),
    end: () => socket.end(),
    timeout: () =>
      owed[0]?.emit('timeout', socket) || server.emit('timeout', socket) || socket.destroy(),
    close() {
      server[OWED].delete(socket);
      for (const message of owed.flatMap((response) => [response.req, response])) message.destroy();
    },
  });
  for (const [name, listener] of listeners) socket.on(name, listener);
  const reader = new MessageReader(socket, (request) => {
    const event = request.method === 'CONNECT' ? 'connect' : request.headers.upgrade && 'upgrade';
    if (!event || server.listenerCount(event) === 0) {
      respond(server, socket, owed, request);
      return Body.read;
    }
    server[OWED].delete(socket);
    for (const [name, listener] of listeners) socket.off(name, listener);
    server.emit(event, request, socket, reader.detach());
    return Body.handOver;
  });
};

/** @type {any} */
export const Server = /** @this {any} */ function Server(/** @type {any[]} */ ...args) {
  if (!(this instanceof Server)) return Reflect.construct(Server, args);
  const server = /** @type {any} */ (this);
  NetServer.call(server, { allowHalfOpen: true }, (/** @type {unknown} */ socket) =>
    serve(server, socket),
  );
  Object.defineProperty(server, OWED, { value: new Map() });
  server.timeout = 0;
  if (typeof args.at(-1) === 'function') server.on('request', args.at(-1));
};
extend(Server, NetServer, {
  close(/** @type {Function | undefined} */ done) {
    NetServer.prototype.close.call(this, done);
    this.closeIdleConnections();
    return this;
  },
  closeAllConnections() {
    for (const socket of this[OWED].keys()) socket.destroy();
  },
  closeIdleConnections() {
    for (const [socket, owed] of this[OWED]) if (owed.length === 0) socket.destroy();
  },
  setTimeout(/** @type {number} */ delay, /** @type {Function | undefined} */ listener) {
    this.timeout = delay;
    if (listener) this.on('timeout', listener);
    return this;
  },
});
