// `net`: connections between parts of one process.

import { codedError, unavailable, withMissing } from '../../errors.js';
import { print, STDERR } from '../../host.js';
import { defer } from '../../schedule.js';
import { onAbort } from '../aborting.js';
import { Buffer } from '../buffer.js';
import { EventEmitter } from '../events.js';
import { process } from '../process.js';
import { extend } from '../stream/base.js';
import { Duplex } from '../stream/duplex.js';
import { setImmediate, timers } from '../timers.js';
import { isLoopback, noNetwork } from './absence.js';
import { isIP, isIPv4, isIPv6 } from './addresses.js';

const LOOPBACK = '127.0.0.1';
const STATE = Symbol('state');

/**
 * By port, or by the path of a Unix socket.
 * @type {Map<number | string, any>}
 */
const listening = new Map();
let lastPort = 40000;

function freePort() {
  do lastPort = (lastPort % 65535) + 1;
  while (listening.has(lastPort));
  return lastPort;
}

/** @type {(syscall: string, code: string, errno: number, detail: string, fields?: object) => Error} */
const socketError = (syscall, code, errno, detail, fields) =>
  Object.assign(new Error(`${syscall} ${code}${detail}`), { errno, code, syscall }, fields);

/** @type {(args: any[]) => [Record<string, any>, Function | undefined]} */
const endpointArguments = (args) => {
  const done = args.find((it) => typeof it === 'function');
  const [first, host] = args.filter((it) => typeof it !== 'function');
  if (typeof first === 'object' && first !== null) return [first, done];
  if (typeof first === 'string' && Number.isNaN(Number(first))) return [{ path: first }, done];
  return [{ port: first, host: typeof host === 'string' ? host : undefined }, done];
};

/** @param {unknown} port */
function checkPort(port) {
  if (Number(port) === (Number(port) & 0xffff)) return Number(port);
  const message = `options.port should be >= 0 and < 65536. Received ${port}.`;
  throw codedError(RangeError, 'ERR_SOCKET_BAD_PORT', message);
}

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

/** @param {any} server */
function closeIfIdle(server) {
  if (!server.listening && server[STATE].sockets.size === 0) defer(() => server.emit('close'));
}

/** @type {(server: any, socket: any) => void} */
const accept = (server, socket) => {
  server[STATE].sockets.add(socket);
  socket.server = server;
  socket.once('close', () => server[STATE].sockets.delete(socket) && closeIfIdle(server));
  server.emit('connection', socket);
};

/** Node would wait for clients, but none can come. */
function reportDeserted() {
  const [place] = [...listening].find(([, server]) => server[STATE].isRef) ?? [];
  if (place === undefined) return;
  const problem = 'this sandbox has no network, so only the process that started it can connect';
  print(
    STDERR,
    `The server on ${place} has stopped: ${problem}, and that has nothing left to do.\n`,
  );
  process.exitCode ??= 1;
}

/** @type {any} */
export const Server = /** @this {any} */ function Server(/** @type {any[]} */ ...args) {
  if (!(this instanceof Server)) return Reflect.construct(Server, args);
  const server = /** @type {any} */ (this);
  Object.defineProperty(server, STATE, { value: { sockets: new Set(), isRef: true } });
  server.allowHalfOpen = Boolean(args[0]?.allowHalfOpen);
  if (typeof args.at(-1) === 'function') server.on('connection', args.at(-1));
};
extend(Server, EventEmitter, {
  get listening() {
    return this[STATE].place !== undefined;
  },
  address() {
    const { place, host } = this[STATE];
    if (typeof place !== 'number') return place ?? null;
    return { address: host, family: `IPv${isIP(host)}`, port: place };
  },
  listen(/** @type {any[]} */ ...args) {
    const [{ path, port = 0, host = '::', signal }, done] = endpointArguments(args);
    if (this.listening) {
      const message = 'Listen method has been called more than once without closing.';
      throw codedError(Error, 'ERR_SERVER_ALREADY_LISTEN', message);
    }
    if (done) this.once('listening', done);
    const place = path || checkPort(port) || freePort();
    if (listening.has(place)) {
      const detail = `: address already in use ${path || `${host}:${port}`}`;
      defer(() =>
        this.emit(
          'error',
          socketError('listen', 'EADDRINUSE', -98, detail, { address: host, port }),
        ),
      );
      return this;
    }
    Object.assign(this[STATE], { place, host: isIP(host) ? host : LOOPBACK });
    listening.set(place, this);
    process.off('beforeExit', reportDeserted).once('beforeExit', reportDeserted);
    onAbort(signal, () => this.close());
    defer(() => this.listening && this.emit('listening'));
    return this;
  },
  close(/** @type {Function | undefined} */ done) {
    const error =
      !this.listening && codedError(Error, 'ERR_SERVER_NOT_RUNNING', 'Server is not running.');
    if (done) this.once('close', () => (error ? done(error) : done()));
    listening.delete(this[STATE].place);
    this[STATE].place = undefined;
    closeIfIdle(this);
    return this;
  },
  getConnections(/** @type {Function} */ done) {
    defer(() => done(null, this[STATE].sockets.size));
    return this;
  },
  ref() {
    this[STATE].isRef = true;
    return this;
  },
  unref() {
    this[STATE].isRef = false;
    return this;
  },
});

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
