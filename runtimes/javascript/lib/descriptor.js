// A descriptor that is used without waiting, or waited for by the event loop.

import { CURRENT_POSITION, Errno, native } from './native.js';
import { cancel, newTask, waitingDescriptors } from './schedule.js';

/** @import { Task } from './schedule.js' */

export const READ_SIZE = 64 * 1024;

const CLOSED = -1;

/** @type {Uint8Array | undefined} */
let scratch;

export class Descriptor {
  /**
   * One for all its waits, so that they belong to the cell that first waited.
   * @type {Task | undefined}
   */
  #task;
  #onReady = () => {};

  /** @param {number} fd */
  constructor(fd) {
    this.fd = fd;
  }

  get isOpen() {
    return this.fd !== CLOSED;
  }

  get task() {
    return (this.#task ??= newTask(() => this.#onReady()));
  }

  /** @type {(isWrite: boolean, action: () => void) => void} */
  whenReady(isWrite, action) {
    this.#onReady = action;
    if (this.isOpen) waitingDescriptors.set(this.task, [this.fd, isWrite]);
  }

  stopWaiting() {
    if (this.#task) cancel(this.#task);
  }

  /** What there is now, which is empty at the end, or a failure such as `EAGAIN`. */
  read() {
    scratch ??= new Uint8Array(READ_SIZE);
    const count = native.read(this.fd, scratch, CURRENT_POSITION, true);
    return count < 0 ? count : scratch.slice(0, count);
  }

  /**
   * Writes what fits now. Returns the rest, or a failure.
   * @param {Uint8Array} bytes
   */
  write(bytes) {
    const count = native.write(this.fd, bytes, CURRENT_POSITION, true);
    if (count === Errno.EAGAIN) return bytes;
    return count < 0 ? count : bytes.subarray(count);
  }

  close() {
    const { fd } = this;
    this.stopWaiting();
    this.fd = CLOSED;
    if (fd !== CLOSED) native.close(fd);
  }
}
