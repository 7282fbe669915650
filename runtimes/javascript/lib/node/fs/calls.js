// Between Node's paths and errors, and the glue's.

import { invalidType, invalidValue, requireInteger, requireType } from '../../errors.js';
import { attempt } from '../../host.js';
import { native } from '../../native.js';
import { fileURLToPath } from '../url/file.js';
import { URL } from '../url/url.js';

export const USER_ID = 1000;

export const FileType = {
  /** WASI's "unknown", which the host gives only for these. */
  fifo: 0,
  block: 1,
  character: 2,
  directory: 3,
  file: 4,
  socket: 6,
  link: 7,
};

/**
 * By WASI's number: the code, Linux's number and Node's words.
 * @type {Record<number, [string, number, string]>}
 */
const ERRORS = {
  1: ['E2BIG', 7, 'argument list too long'],
  2: ['EACCES', 13, 'permission denied'],
  6: ['EAGAIN', 11, 'resource temporarily unavailable'],
  8: ['EBADF', 9, 'bad file descriptor'],
  10: ['EBUSY', 16, 'resource busy or locked'],
  20: ['EEXIST', 17, 'file already exists'],
  22: ['EFBIG', 27, 'file too large'],
  25: ['EILSEQ', 84, 'illegal byte sequence'],
  27: ['EINTR', 4, 'interrupted system call'],
  28: ['EINVAL', 22, 'invalid argument'],
  29: ['EIO', 5, 'i/o error'],
  31: ['EISDIR', 21, 'illegal operation on a directory'],
  32: ['ELOOP', 40, 'too many symbolic links encountered'],
  33: ['EMFILE', 24, 'too many open files'],
  34: ['EMLINK', 31, 'too many links'],
  37: ['ENAMETOOLONG', 36, 'name too long'],
  42: ['ENOBUFS', 105, 'no buffer space available'],
  44: ['ENOENT', 2, 'no such file or directory'],
  45: ['ENOEXEC', 8, 'exec format error'],
  48: ['ENOMEM', 12, 'not enough memory'],
  51: ['ENOSPC', 28, 'no space left on device'],
  52: ['ENOSYS', 38, 'function not implemented'],
  54: ['ENOTDIR', 20, 'not a directory'],
  55: ['ENOTEMPTY', 39, 'directory not empty'],
  58: ['ENOTSUP', 95, 'operation not supported on socket'],
  60: ['ENXIO', 6, 'no such device or address'],
  63: ['EPERM', 1, 'operation not permitted'],
  64: ['EPIPE', 32, 'broken pipe'],
  69: ['EROFS', 30, 'read-only file system'],
  70: ['ESPIPE', 29, 'invalid seek'],
  71: ['ESRCH', 3, 'no such process'],
  72: ['ESTALE', 116, 'stale file handle'],
  73: ['ETIMEDOUT', 110, 'connection timed out'],
  75: ['EXDEV', 18, 'cross-device link not permitted'],
};

export const systemErrors = () => Object.values(ERRORS);

/** @param {number} result */
const describe = (result) => ERRORS[-result] ?? ['UNKNOWN', 4094, `WASI error ${-result}`];

/**
 * In the shorter form that Node uses for processes and pipes.
 * @type {(result: number, syscall: string) => Error & {errno: number, code: string}}
 */
export const briefError = (result, syscall) => {
  const [code, number] = describe(result);
  return Object.assign(new Error(`${syscall} ${code}`), { errno: -number, code, syscall });
};

/** @type {(result: number, syscall: string, path?: string, dest?: string) => Error} */
export const systemError = (result, syscall, path, dest) => {
  const [code, number, words] = describe(result);
  const paths = [path, dest].filter((it) => it !== undefined).map((it) => ` '${it}'`);
  const error = new Error(`${code}: ${words}, ${syscall}${paths.join(' ->')}`);
  Object.assign(error, { errno: -number, code, syscall });
  return Object.assign(error, path !== undefined && { path }, dest !== undefined && { dest });
};

/**
 * Throws if the glue returned a failure.
 * @type {<T>(result: T | number, syscall: string, path?: string, dest?: string) => T}
 */
export const check = (result, syscall, path, dest) => {
  if (typeof result === 'number' && result < 0) throw systemError(result, syscall, path, dest);
  return /** @type {any} */ (result);
};

/** @param {unknown} path */
export function pathText(path) {
  if (path instanceof Uint8Array) path = native.decodeUtf8(path);
  if (path instanceof URL) path = fileURLToPath(path);
  if (typeof path !== 'string') {
    throw invalidType('path', 'of type string or an instance of Buffer or URL', path);
  }
  if (path.includes('\0')) throw invalidValue('path', path);
  return path.toWellFormed();
}

/**
 * The path with every link followed.
 * @type {(path: string, syscall: string) => string}
 */
export const realPath = (path, syscall) => {
  // This rules out missing names and loops, so the walk below ends.
  check(native.stat(path, true), syscall, path);
  const pending = (path.startsWith('/') ? path : `${currentDirectory()}/${path}`).split('/');
  let real = '';
  while (pending.length > 0) {
    const name = pending.shift();
    if (name === '..') real = real.slice(0, real.lastIndexOf('/'));
    if (name === '' || name === '.' || name === '..') continue;
    const target = native.readLink(`${real}/${name}`);
    if (typeof target === 'number') {
      real += `/${name}`;
    } else {
      if (target.startsWith('/')) real = '';
      pending.unshift(...target.split('/'));
    }
  }
  return real || '/';
};

/** @type {string | undefined} */
let lastDirectory;

/** As in Node, a folder that has been removed keeps the name that it was last seen with. */
export function currentDirectory() {
  const link = native.readLink('/proc/self/cwd');
  if (typeof link === 'string') lastDirectory = link;
  return lastDirectory ?? check(link, 'uv_cwd');
}

/** @param {string} path */
export function changeDirectory(path) {
  requireType(path, 'string', 'directory');
  const result = attempt({ change_folder: pathText(path) });
  if (result !== 'done') throw systemError(result, 'chdir', currentDirectory(), path);
  currentDirectory();
}

/** @type {(mode: number | string) => number} */
export const modeBits = (mode) =>
  requireInteger(typeof mode === 'string' ? parseInt(mode, 8) : mode, 'mode') & 0o7777;

/** @type {(mask?: number | string) => number} */
export const umask = (mask) =>
  attempt({ set_umask: mask === undefined ? null : modeBits(mask) }).number;
