// Between Node's paths and errors, and the glue's.

import { invalidType, invalidValue } from '../../errors.js';
import { native } from '../../native.js';
import { fileURLToPath } from '../url/file.js';
import { URL } from '../url/url.js';

export const FileType = { block: 1, character: 2, directory: 3, file: 4, socket: 6, link: 7 };

/**
 * By WASI's number: the code, Linux's number and Node's words.
 * @type {Record<number, [string, number, string]>}
 */
const ERRORS = {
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
  44: ['ENOENT', 2, 'no such file or directory'],
  48: ['ENOMEM', 12, 'not enough memory'],
  51: ['ENOSPC', 28, 'no space left on device'],
  52: ['ENOSYS', 38, 'function not implemented'],
  54: ['ENOTDIR', 20, 'not a directory'],
  55: ['ENOTEMPTY', 39, 'directory not empty'],
  58: ['ENOTSUP', 95, 'operation not supported on socket'],
  63: ['EPERM', 1, 'operation not permitted'],
  64: ['EPIPE', 32, 'broken pipe'],
  69: ['EROFS', 30, 'read-only file system'],
  70: ['ESPIPE', 29, 'invalid seek'],
  72: ['ESTALE', 116, 'stale file handle'],
  75: ['EXDEV', 18, 'cross-device link not permitted'],
};

/** As the glue returns them. */
export const Errno = {
  EACCES: -2,
  EEXIST: -20,
  EISDIR: -31,
  ELOOP: -32,
  ENOENT: -44,
  ENOTDIR: -54,
};

let workingDirectory = '/home/user';

/** @type {(result: number, syscall: string, path?: string, dest?: string) => Error} */
export const systemError = (result, syscall, path, dest) => {
  const [code, number, words] = ERRORS[-result] ?? ['UNKNOWN', 4094, `WASI error ${-result}`];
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
 * Leaves `..` to the host, since its meaning depends on links.
 * @type {(path: string, syscall: string) => string}
 */
export const absolute = (path, syscall) => {
  if (path === '') throw systemError(Errno.ENOENT, syscall, path);
  return path.startsWith('/') ? path : `${workingDirectory}/${path}`;
};

/**
 * The path with every link followed.
 * @type {(path: string, syscall: string) => string}
 */
export const realPath = (path, syscall) => {
  // This rules out missing names and loops, so the walk below ends.
  check(native.stat(absolute(path, syscall), true), syscall, path);
  const pending = absolute(path, syscall).split('/');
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

export const currentDirectory = () => workingDirectory;

/** @param {string} path */
export function changeDirectory(path) {
  const real = realPath(pathText(path), 'chdir');
  const [type] = check(native.stat(real, true), 'chdir', path);
  if (type !== FileType.directory) throw systemError(Errno.ENOTDIR, 'chdir', path);
  workingDirectory = real;
}
