// `fs.opendir` and `fs.Dir`.

import { codedError } from '../../errors.js';
import { setImmediate } from '../timers.js';
import { pathText } from './calls.js';
import { readdir } from './tree.js';

/** @type {(action: () => unknown, done?: Function) => Promise<unknown> | void} */
const later = (action, done) => {
  const result = Promise.try(action);
  if (!done) return result;
  result.then(
    (value) => setImmediate(done, null, value),
    (error) => setImmediate(done, error),
  );
};

export class Dir {
  /** @type {unknown[] | undefined} */
  #left;

  /**
   * @param {unknown} path
   * @param {object} [options]
   */
  constructor(path, options) {
    this.path = pathText(path);
    this.#left = readdir(path, { ...options, withFileTypes: true }).reverse();
  }

  readSync() {
    if (!this.#left) throw codedError(Error, 'ERR_DIR_CLOSED', 'Directory handle was closed');
    return this.#left.pop() ?? null;
  }

  closeSync() {
    this.readSync();
    this.#left = undefined;
  }

  /** @param {Function} [done] */
  read(done) {
    return later(() => this.readSync(), done);
  }

  /** @param {Function} [done] */
  close(done) {
    return later(() => this.closeSync(), done);
  }

  async *[Symbol.asyncIterator]() {
    try {
      for (let entry; (entry = this.readSync());) yield entry;
    } finally {
      this.#left = undefined;
    }
  }
}
