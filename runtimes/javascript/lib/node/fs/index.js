// `fs` and `fs/promises`: each operation in its synchronous, callback and promise forms.

import { requireType, withMissing } from '../../errors.js';
import { Interface } from '../readline/interface.js';
import { setImmediate } from '../timers.js';
import {
  appendFile,
  close,
  constants,
  copyFile,
  fsync,
  open,
  read,
  readFile,
  truncate,
  write,
  writeFile,
} from './contents.js';
import { access, Dirent, exists, fstat, lstat, stat, Stats } from './stats.js';
import { ReadStream, WriteStream } from './streams.js';
import {
  chmod,
  link,
  mkdir,
  mkdtemp,
  readdir,
  readlink,
  realpath,
  rename,
  rm,
  rmdir,
  symlink,
  unlink,
  utimes,
} from './tree.js';

/** @type {Record<string, Function>} */
const BY_PATH = {
  access,
  appendFile,
  chmod,
  copyFile,
  link,
  lstat,
  mkdir,
  mkdtemp,
  readFile,
  readdir,
  readlink,
  realpath,
  rename,
  rm,
  rmdir,
  stat,
  symlink,
  truncate,
  unlink,
  utimes,
  writeFile,
};

/** @type {Record<string, Function>} */
const BY_DESCRIPTOR = {
  close,
  fdatasync: fsync,
  fstat,
  fsync,
  ftruncate: truncate,
  open,
  read,
  write,
};

/**
 * The work is done at once, and only its result waits for the next turn of the event loop.
 * @type {(operation: Function) => (...args: any[]) => void}
 */
const withCallback =
  (operation) =>
  (...args) => {
    const done = operation === close && args.length === 1 ? () => {} : args.pop();
    requireType(done, 'function', 'cb');
    try {
      const result = operation(...args);
      const results = operation === read || operation === write ? [result, args[1]] : [result];
      setImmediate(done, null, ...(result === undefined ? [] : results));
    } catch (error) {
      // Bad arguments are thrown, and failures of the file system passed on.
      if (error instanceof TypeError || error instanceof RangeError) throw error;
      setImmediate(done, error);
    }
  };

/** @type {(operation: Function) => (...args: any[]) => Promise<any>} */
const withPromise =
  (operation) =>
  (...args) =>
    new Promise((resolve, reject) => {
      try {
        setImmediate(resolve, operation(...args));
      } catch (error) {
        setImmediate(reject, error);
      }
    });

/** @type {Record<string, (fd: number, ...args: any[]) => unknown>} */
const HANDLE_OPERATIONS = {
  appendFile,
  datasync: fsync,
  read: (fd, buffer, ...rest) => ({ bytesRead: read(fd, buffer, ...rest), buffer }),
  readFile,
  stat: fstat,
  sync: fsync,
  truncate,
  write: (fd, buffer, ...rest) => ({ bytesWritten: write(fd, buffer, ...rest), buffer }),
  writeFile,
};

class FileHandle {
  /** @param {number} fd */
  constructor(fd) {
    this.fd = fd;
  }

  /** @param {object} [options] */
  createReadStream(options) {
    return new ReadStream(undefined, { ...options, fd: this });
  }

  /** @param {object} [options] */
  createWriteStream(options) {
    return new WriteStream(undefined, { ...options, fd: this });
  }

  /** @param {object} [options] */
  readLines(options) {
    return new Interface({ input: this.createReadStream(options), crlfDelay: Infinity });
  }

  async close() {
    const { fd } = this;
    this.fd = -1;
    if (fd >= 0) close(fd);
  }
}
for (const [name, operation] of Object.entries(HANDLE_OPERATIONS)) {
  /** @type {(this: FileHandle, ...args: unknown[]) => Promise<unknown>} */
  const value = function (...args) {
    return withPromise(operation)(this.fd, ...args);
  };
  Object.defineProperty(FileHandle.prototype, name, { value, writable: true, configurable: true });
}
withMissing(FileHandle.prototype, 'FileHandle', 'chmod readv utimes writev');

/** @type {(...args: Parameters<typeof open>) => FileHandle} */
const openHandle = (...args) => new FileHandle(open(...args));

/** @type {Record<string, unknown>} */
const promises = { constants, open: withPromise(openHandle) };

/** @type {Record<string, unknown>} */
export const fs = {
  Dirent,
  ReadStream,
  Stats,
  WriteStream,
  constants,
  createReadStream: (/** @type {unknown} */ path, /** @type {unknown} */ options) =>
    new ReadStream(path, options),
  createWriteStream: (/** @type {unknown} */ path, /** @type {unknown} */ options) =>
    new WriteStream(path, options),
  promises,
  existsSync: exists,
  exists: (/** @type {unknown} */ path, /** @type {Function} */ done) =>
    void setImmediate(done, exists(path)),
};

for (const [name, operation] of Object.entries({ ...BY_PATH, ...BY_DESCRIPTOR })) {
  fs[`${name}Sync`] = operation;
  fs[name] = withCallback(operation);
  if (name in BY_PATH) promises[name] = withPromise(operation);
}

const MISSING = 'chown cp lchown lutimes opendir statfs';
withMissing(promises, 'fs.promises', `${MISSING} watch`);
withMissing(fs, 'fs', `${MISSING} fchmod fchown futimes readv writev`.replace(/\w+/g, '$& $&Sync'));
withMissing(fs, 'fs', 'unwatchFile watch watchFile');
