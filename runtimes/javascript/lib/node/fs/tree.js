// Making, listing, moving and removing the entries of folders.

import { codedError, requireInteger, unavailable } from '../../errors.js';
import { attempt } from '../../host.js';
import { Errno, native, TreeChange } from '../../native.js';
import { asBuffer } from '../buffer.js';
import { decode } from '../encodings.js';
import { path as paths } from '../path.js';
import {
  check,
  FileType,
  modeBits,
  pathText,
  realPath,
  systemError,
  umask,
  USER_ID,
} from './calls.js';
import { Dirent, fstat, lstat, stat } from './stats.js';

const WASI_OPEN_DIRECTORY = 2;
const NAME_CHARACTERS = 'abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789';

/** @type {(name: string, options: any) => string | Uint8Array} */
const encodeName = (name, options) => {
  const encoding = typeof options === 'string' ? options : options?.encoding;
  if (!encoding) return name;
  const bytes = native.encodeUtf8(name);
  return encoding === 'buffer' ? asBuffer(bytes) : decode(bytes, encoding);
};

/** @type {(syscall: keyof TreeChange, path: unknown) => void} */
const changeOne = (syscall, path) => {
  const text = pathText(path);
  check(native.changeTree(TreeChange[syscall], text), syscall, text);
};

/** @type {(syscall: keyof TreeChange) => (source: unknown, target: unknown) => void} */
const changeOfTwo = (syscall) => (source, target) => {
  const [from, to] = [pathText(source), pathText(target)];
  check(native.changeTree(TreeChange[syscall], from, to), syscall, from, to);
};

export const rename = changeOfTwo('rename');
export const link = changeOfTwo('link');
export const symlink = changeOfTwo('symlink');
export const unlink = (/** @type {unknown} */ path) => changeOne('unlink', path);

/** @type {(path: unknown, mode: number | string) => void} */
export const chmod = (path, mode) => {
  const text = pathText(path);
  check(attempt({ set_mode: { path: text, mode: modeBits(mode) } }), 'chmod', text);
};

/** @type {(path: string, mode?: number | string) => void} */
export const setCreationMode = (path, mode) => {
  if (mode !== undefined && mode !== null) chmod(path, modeBits(mode) & ~umask());
};

/**
 * With `recursive`, returns the first folder that it made.
 * @type {(path: unknown, options?: any) => string | undefined}
 */
export const mkdir = (path, options) => {
  const { recursive = false, mode } =
    typeof options === 'object' ? (options ?? {}) : { mode: options };
  const text = pathText(path);
  const make = () => native.changeTree(TreeChange.mkdir, text);
  let result = make();
  let first;
  if (recursive && result === Errno.ENOENT && paths.dirname(text) !== text) {
    first = mkdir(paths.dirname(text), options);
    result = make();
  }
  if (recursive && result < 0 && stat(text, { throwIfNoEntry: false })?.isDirectory()) return first;
  check(result, 'mkdir', text);
  setCreationMode(text, mode);
  return recursive ? (first ?? text) : undefined;
};

/** @type {(prefix: unknown, options?: unknown) => string | Uint8Array} */
export const mkdtemp = (prefix, options) => {
  const pick = () => NAME_CHARACTERS[Math.floor(Math.random() * NAME_CHARACTERS.length)];
  const path = pathText(prefix) + Array.from({ length: 6 }, pick).join('');
  mkdir(path, 0o700);
  return encodeName(path, options);
};

/** @param {string} folder */
function list(folder) {
  const opened = native.open(folder, WASI_OPEN_DIRECTORY, true, false, false);
  const fd = check(opened, 'scandir', folder);
  try {
    return check(native.listFolder(fd), 'scandir', folder)
      .filter(([name]) => name !== '.' && name !== '..')
      .sort(([a], [b]) => (a < b ? -1 : 1));
  } finally {
    native.close(fd);
  }
}

/** @type {(path: unknown, options?: any) => (string | Uint8Array | Dirent)[]} */
export const readdir = (path, options) => {
  const root = pathText(path);
  const found = [];
  const folders = [''];
  for (const inner of folders) {
    const folder = inner ? paths.join(root, inner) : root;
    for (const [name, type] of list(folder)) {
      const relative = inner ? `${inner}/${name}` : name;
      found.push(
        options?.withFileTypes ? new Dirent(name, type, folder) : encodeName(relative, options),
      );
      if (options?.recursive && type === FileType.directory) folders.push(relative);
    }
  }
  return found;
};

/** @type {(path: unknown, options?: {force?: boolean, recursive?: boolean}) => void} */
export const rm = (path, { force = false, recursive = false } = {}) => {
  const text = pathText(path);
  const stats = lstat(text, { throwIfNoEntry: !force });
  if (!stats) return;
  if (!stats.isDirectory()) return unlink(text);
  if (!recursive) {
    const message = `Path is a directory: rm returned EISDIR (is a directory) ${text}`;
    throw codedError(Error, 'ERR_FS_EISDIR', message);
  }
  for (const [name] of list(text)) rm(`${text}/${name}`, { recursive });
  changeOne('rmdir', text);
};

/** @type {(path: unknown, options?: {recursive?: boolean}) => void} */
export const rmdir = (path, options) => {
  if (options?.recursive && lstat(path)?.isDirectory()) rm(path, options);
  else changeOne('rmdir', path);
};

/** @type {(path: unknown, options?: unknown) => string | Uint8Array} */
export const readlink = (path, options) => {
  const text = pathText(path);
  return encodeName(check(native.readLink(text), 'readlink', text), options);
};

/** @type {(path: unknown, options?: unknown) => string | Uint8Array} */
export const realpath = (path, options) =>
  encodeName(realPath(pathText(path), 'realpath'), options);

/** @param {unknown} time A date, or seconds. */
const nanoseconds = (time) =>
  BigInt(Math.round(Number(time) * (time instanceof Date ? 1e3 : 1e6))) * 1000n;

/** @type {(syscall: string) => (file: any, accessed: unknown, modified: unknown) => void} */
const timeSetter = (syscall) => (file, accessed, modified) => {
  const path = syscall === 'futime' ? undefined : pathText(file);
  const times = /** @type {[bigint, bigint]} */ ([accessed, modified].map(nanoseconds));
  check(
    native.setTimes(path ?? requireInteger(file, 'fd'), ...times, syscall === 'lutime'),
    syscall,
    path,
  );
};

export const [utimes, lutimes, futimes] = ['utime', 'lutime', 'futime'].map(timeSetter);

/**
 * The host changes a mode only by name.
 * @type {Map<number, string>}
 */
export const openedPaths = new Map();

/** @type {(fd: number, mode: number | string) => void} */
export const fchmod = (fd, mode) => {
  const path = openedPaths.get(fd) ?? '/';
  const [opened, named] = [check(native.stat(fd, true), 'fchmod'), native.stat(path, true)];
  if (typeof named === 'number' || named[3] !== opened[3]) {
    throw unavailable('fchmod of a file that no longer has the name it was opened by');
  }
  chmod(path, mode);
};

/**
 * Every file is the one user's, and stays so.
 * @type {(syscall: string, describe: (file: any) => unknown) => (file: unknown, ...ids: number[]) => void}
 */
const ownerSetter =
  (syscall, describe) =>
  (file, ...ids) => {
    describe(file);
    if (ids.every((id) => id === USER_ID || id === -1)) return;
    throw systemError(Errno.EPERM, syscall, typeof file === 'number' ? undefined : pathText(file));
  };

export const chown = ownerSetter('chown', stat);
export const lchown = ownerSetter('lchown', lstat);
export const fchown = ownerSetter('fchown', fstat);
