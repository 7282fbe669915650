// `fs.Stats` and `fs.Dirent`, and the calls that describe a file.

import { requireInteger } from '../../errors.js';
import { Errno, native } from '../../native.js';
import { check, FileType, pathText, systemError, USER_ID } from './calls.js';

/** @import { RawStat } from '../../native.js' */

const TYPE_BITS = {
  [FileType.fifo]: 0o010000,
  [FileType.block]: 0o060000,
  [FileType.character]: 0o020000,
  [FileType.directory]: 0o040000,
  [FileType.file]: 0o100000,
  [FileType.socket]: 0o140000,
  [FileType.link]: 0o120000,
};

class Typed {
  #type;

  /** @param {number} type */
  constructor(type) {
    this.#type = type;
  }

  isFile() {
    return this.#type === FileType.file;
  }

  isDirectory() {
    return this.#type === FileType.directory;
  }

  isSymbolicLink() {
    return this.#type === FileType.link;
  }

  isBlockDevice() {
    return this.#type === FileType.block;
  }

  isCharacterDevice() {
    return this.#type === FileType.character;
  }

  isSocket() {
    return this.#type === FileType.socket;
  }

  isFIFO() {
    return this.#type === FileType.fifo;
  }
}

export class Dirent extends Typed {
  /**
   * @param {string} name
   * @param {number} type
   * @param {string} folder
   */
  constructor(name, type, folder) {
    super(type);
    this.name = name;
    this.parentPath = folder;
    this.path = folder;
  }
}

export class Stats extends Typed {
  /** @param {RawStat} raw */
  constructor([type, permissions, dev, ino, nlink, size, ...times]) {
    super(type);
    this.dev = dev;
    this.mode = (TYPE_BITS[type] ?? 0) | permissions;
    const blocks = Math.ceil(size / 4096) * 8;
    Object.assign(this, {
      nlink,
      uid: USER_ID,
      gid: USER_ID,
      rdev: 0,
      blksize: 4096,
      ino,
      size,
      blocks,
    });
    const [atimeMs, mtimeMs, ctimeMs] = times.map((time) => Number(time / 1000n) / 1000);
    Object.assign(this, { atimeMs, mtimeMs, ctimeMs, birthtimeMs: ctimeMs });
    const [atime, mtime, ctime, birthtime] = [atimeMs, mtimeMs, ctimeMs, ctimeMs].map(
      (time) => new Date(Math.round(time)),
    );
    Object.assign(this, { atime, mtime, ctime, birthtime });
  }
}

class BigIntStats extends Stats {
  /** @param {RawStat} raw */
  constructor(raw) {
    super(raw);
    for (const [name, value] of Object.entries(this)) {
      if (typeof value === 'number') Reflect.set(this, name, BigInt(Math.trunc(value)));
    }
    const [atimeNs, mtimeNs, ctimeNs] = raw.slice(-3);
    Object.assign(this, { atimeNs, mtimeNs, ctimeNs, birthtimeNs: ctimeNs });
  }
}

/** @type {(raw: RawStat, options?: any) => Stats} */
const describe = (raw, options) => new (options?.bigint ? BigIntStats : Stats)(raw);

/** @type {(syscall: string) => (path: unknown, options?: any) => Stats | undefined} */
const statByPath = (syscall) => (path, options) => {
  const text = pathText(path);
  const raw = native.stat(text, syscall === 'stat');
  if (options?.throwIfNoEntry === false && (raw === Errno.ENOENT || raw === Errno.ENOTDIR)) {
    return undefined;
  }
  return describe(check(raw, syscall, text), options);
};

export const stat = statByPath('stat');
export const lstat = statByPath('lstat');

/** @type {(fd: number, options?: object) => Stats} */
export const fstat = (fd, options) => {
  return describe(check(native.stat(requireInteger(fd, 'fd'), true), 'fstat'), options);
};

/** @type {(path: unknown, mode?: number) => void} */
export const access = (path, mode = 0) => {
  const text = pathText(path);
  const [, permissions] = check(native.stat(text, true), 'access', text);
  if (requireInteger(mode, 'mode', 0, 7) & ~(permissions >> 6)) {
    throw systemError(Errno.EACCES, 'access', text);
  }
};

/** @param {unknown} path */
export function exists(path) {
  try {
    access(path);
    return true;
  } catch {
    return false;
  }
}
