// `net.Server`.

import { codedError } from '../../errors.js';
import { print, STDERR } from '../../host.js';
import { defer } from '../../schedule.js';
import { onAbort } from '../aborting.js';
import { EventEmitter } from '../events.js';
import { process } from '../process.js';
import { extend } from '../stream/base.js';
import { isIP } from './addresses.js';
import {
  checkPort,
  endpointArguments,
  freePort,
  listening,
  LOOPBACK,
  socketError,
} from './endpoints.js';

const STATE = Symbol('state');

/** @param {any} server */
function closeIfIdle(server) {
  if (!server.listening && server[STATE].sockets.size === 0) defer(() => server.emit('close'));
}

/** @type {(server: any, socket: any) => void} */
export const accept = (server, socket) => {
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
