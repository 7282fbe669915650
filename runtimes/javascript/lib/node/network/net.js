// `net`: connections between parts of one process.

import { codedError, unavailable, withMissing } from '../../errors.js';
import { Buffer } from '../buffer.js';
import { extend } from '../stream/base.js';
import { Duplex } from '../stream/duplex.js';
import { setImmediate, timers } from '../timers.js';
import { isLoopback, noNetwork } from './absence.js';
import { isIP, isIPv4, isIPv6 } from './addresses.js';
import {
  checkPort,
  endpointArguments,
  freePort,
  listening,
  LOOPBACK,
  socketError,
} from './endpoints.js';
import { accept, Server } from './net-server.js';

const STATE = Symbol('state');

/** @type {(socket: any, peer: any, localPort: number, remotePort: number) => void} */
const join = (socket, peer, localPort, remotePort) => {
  socket[STATE].peer = peer;
  Object.assign(socket, { localAddress: LOOPBACK, localPort, connecting: false });
  Object.assign(socket, { remoteAddress: LOOPBACK, remoteFamily: 'IPv4', remotePort });
};

/** @type {(socket: any, action: (peer: any) => void) => void} */
const withPeer = (socket, action) => {
  if (socket.connecting) socket.once('connect', () => withPeer(socket, action));
  else setImmediate(action, socket[STATE].peer);
};

/** @this {any} */
function returnThis() {
  return this;
}

/** @type {any} */
export const Socket = /** @this {any} */ function Socket(/** @type {any} */ options) {
  if (!(this instanceof Socket)) return Reflect.construct(Socket, [options]);
  if (options?.fd !== undefined) throw unavailable('A socket on a file descriptor');
  Duplex.call(this, {
    allowHalfOpen: false,
    signal: options?.signal,
    ...(options?.allowHalfOpen && options),
  });
  Object.defineProperty(this, STATE, { value: {} });
  Object.assign(this, { connecting: false, bytesRead: 0, bytesWritten: 0 });
};
extend(Socket, Duplex, {
  get pending() {
    return !this[STATE].peer;
  },
  get readyState() {
    if (this.connecting) return 'opening';
    return this.readable
      ? this.writable
        ? 'open'
        : 'readOnly'
      : this.writable
        ? 'writeOnly'
        : 'closed';
  },
  address() {
    return this.pending ? {} : { address: LOOPBACK, family: 'IPv4', port: this.localPort };
  },
  connect(/** @type {any[]} */ ...args) {
    const [{ path, port, host }, done] = endpointArguments(args);
    const place = path || checkPort(port);
    if (done) this.once('connect', done);
    this.connecting = true;
    setImmediate(() => {
      if (this.destroyed) return;
      if (host && !isLoopback(host)) return this.destroy(noNetwork('connect', `${host}:${port}`));
      const server = listening.get(place);
      if (!server) {
        const detail = ` ${path || `${LOOPBACK}:${port}`}: this sandbox has no network, and this process has no server there`;
        return this.destroy(
          socketError('connect', 'ECONNREFUSED', -111, detail, { address: LOOPBACK, port }),
        );
      }
      const [accepted, ownPort] = [new Socket({ allowHalfOpen: server.allowHalfOpen }), freePort()];
      join(this, accepted, ownPort, Number(port));
      join(accepted, this, Number(port), ownPort);
      accept(server, accepted);
      this.emit('connect');
      this.emit('ready');
      this.read(0);
    });
    return this;
  },
  _read() {
    const { onRoom } = this[STATE];
    this[STATE].onRoom = undefined;
    onRoom?.();
  },
  _write(/** @type {Uint8Array} */ chunk, /** @type {string} */ _, /** @type {Function} */ done) {
    const copy = Buffer.from(chunk);
    this.bytesWritten += copy.length;
    withPeer(this, (peer) => {
      if (!peer) return done(codedError(Error, 'ERR_SOCKET_CLOSED', 'Socket is closed'));
      if (peer.destroyed) return done();
      peer.bytesRead += copy.length;
      for (const end of [this, peer]) end[STATE].timer?.refresh();
      peer[STATE].onRoom = done;
      if (peer.push(copy)) peer._read();
    });
  },
  _final(/** @type {Function} */ done) {
    withPeer(this, (peer) => {
      hangUp(peer);
      done();
    });
  },
  _destroy(/** @type {unknown} */ error, /** @type {Function} */ done) {
    this.connecting = false;
    this[STATE].timer?.close();
    this._read();
    setImmediate(hangUp, this[STATE].peer);
    done(error);
  },
  destroySoon() {
    this.end(() => this.destroy());
  },
  setTimeout(/** @type {number} */ delay, /** @type {Function | undefined} */ listener) {
    this.timeout = delay;
    this[STATE].timer?.close();
    this[STATE].timer = delay
      ? timers.setTimeout(() => this.emit('timeout'), delay).unref()
      : undefined;
    if (listener) this.once('timeout', listener);
    return this;
  },
  ref: returnThis,
  unref: returnThis,
  setKeepAlive: returnThis,
  setNoDelay: returnThis,
});

/** @param {any} socket Its peer will send nothing more. */
function hangUp(socket) {
  if (!socket || socket._readableState.ended) return;
  socket.push(null);
  socket.read(0);
}

/** @param {any[]} args */
export function connect(...args) {
  const [options] = endpointArguments(args);
  return new Socket(options).setTimeout(options.timeout).connect(...args);
}

export const net = withMissing(
  {
    Server,
    Socket,
    Stream: Socket,
    connect,
    createConnection: connect,
    createServer: (/** @type {unknown[]} */ ...args) => new Server(...args),
    isIP,
    isIPv4,
    isIPv6,
  },
  'net',
  'BlockList SocketAddress',
);
