// The ports and paths that this process listens on.

import { codedError } from '../../errors.js';

export const LOOPBACK = '127.0.0.1';

/**
 * By port, or by the path of a Unix socket.
 * @type {Map<number | string, any>}
 */
export const listening = new Map();
let lastPort = 40000;

export function freePort() {
  do lastPort = (lastPort % 65535) + 1;
  while (listening.has(lastPort));
  return lastPort;
}

/** @type {(syscall: string, code: string, errno: number, detail: string, fields?: object) => Error} */
export const socketError = (syscall, code, errno, detail, fields) =>
  Object.assign(new Error(`${syscall} ${code}${detail}`), { errno, code, syscall }, fields);

/** @type {(args: any[]) => [Record<string, any>, Function | undefined]} */
export const endpointArguments = (args) => {
  const done = args.find((it) => typeof it === 'function');
  const [first, host] = args.filter((it) => typeof it !== 'function');
  if (typeof first === 'object' && first !== null) return [first, done];
  if (typeof first === 'string' && Number.isNaN(Number(first))) return [{ path: first }, done];
  return [{ port: first, host: typeof host === 'string' ? host : undefined }, done];
};

/** @param {unknown} port */
export function checkPort(port) {
  if (Number(port) === (Number(port) & 0xffff)) return Number(port);
  const message = `options.port should be >= 0 and < 65536. Received ${port}.`;
  throw codedError(RangeError, 'ERR_SOCKET_BAD_PORT', message);
}
