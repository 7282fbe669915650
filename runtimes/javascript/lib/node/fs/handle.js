// `FileHandle`.

import { Interface } from '../readline/interface.js';
import { Readable } from '../stream/readable.js';
import {
  appendFile,
  close,
  fsync,
  read,
  readFile,
  readv,
  truncate,
  write,
  writeFile,
  writev,
} from './contents.js';
import { promisedTransfer, promisedWrite, withPromise } from './forms.js';
import { fstat } from './stats.js';
import { ReadStream, WriteStream } from './streams.js';
import { fchmod, fchown, futimes } from './tree.js';

/** @type {Record<string, Function>} */
const OPERATIONS = {
  appendFile: promisedWrite(appendFile, 'a'),
  chmod: withPromise(fchmod),
  chown: withPromise(fchown),
  datasync: withPromise(fsync),
  read: promisedTransfer(read),
  readFile: withPromise(readFile),
  readv: promisedTransfer(readv),
  stat: withPromise(fstat),
  sync: withPromise(fsync),
  truncate: withPromise(truncate),
  utimes: withPromise(futimes),
  write: promisedTransfer(write),
  writeFile: promisedWrite(writeFile, 'w'),
  writev: promisedTransfer(writev),
};

export class FileHandle {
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

  readableWebStream() {
    return Readable.toWeb(this.createReadStream({ autoClose: false }));
  }

  async close() {
    const { fd } = this;
    this.fd = -1;
    if (fd >= 0) close(fd);
  }

  [Symbol.asyncDispose]() {
    return this.close();
  }
}
for (const [name, operation] of Object.entries(OPERATIONS)) {
  /** @type {(this: FileHandle, ...args: unknown[]) => Promise<unknown>} */
  const value = function (...args) {
    return operation(this.fd, ...args);
  };
  Object.defineProperty(FileHandle.prototype, name, { value, writable: true, configurable: true });
}
