// Streams over pipes, which wait in the event loop.

import { READ_SIZE } from '../descriptor.js';
import { Errno } from '../native.js';
import { asBuffer } from './buffer.js';
import { briefError } from './fs/calls.js';
import { Readable } from './stream/readable.js';
import { Writable } from './stream/writable.js';

/** @import { Descriptor } from '../descriptor.js' */
/** @import { Done } from './stream/lifecycle.js' */

export class DescriptorReader extends Readable {
  /** @param {Descriptor} descriptor */
  constructor(descriptor) {
    super({ highWaterMark: READ_SIZE });
    this.descriptor = descriptor;
  }

  get wantsInput() {
    return true;
  }

  _read() {
    this.descriptor.whenReady(false, () => this.#take());
  }

  /** Until the stream is next read or resumed. */
  stopReading() {
    this.descriptor.stopWaiting();
    this._readableState.reading = false;
  }

  #take() {
    const bytes = this.descriptor.read();
    if (bytes === Errno.EAGAIN) return this._read();
    if (typeof bytes === 'number') return void this.destroy(briefError(bytes, 'read'));
    if (bytes.length === 0) return void this.push(null);
    const hasRoom = this.push(asBuffer(bytes));
    // An end that has already come is then seen before the writer's exit is.
    if (hasRoom && bytes.length < READ_SIZE && !this.destroyed && this.wantsInput) {
      this.#takeWhatFollows();
    }
  }

  #takeWhatFollows() {
    const bytes = this.descriptor.read();
    if (typeof bytes === 'number') return;
    this.descriptor.stopWaiting();
    this.push(bytes.length > 0 ? asBuffer(bytes) : null);
  }
}

export class DescriptorWriter extends Writable {
  /** @param {Descriptor} descriptor */
  constructor(descriptor) {
    super();
    this.descriptor = descriptor;
  }

  /** @type {(bytes: Uint8Array, encoding: string, done: Done) => void} */
  _write(bytes, encoding, done) {
    const rest = this.descriptor.write(bytes);
    if (typeof rest === 'number') done(briefError(rest, 'write'));
    else if (rest.length === 0) done();
    else this.descriptor.whenReady(true, () => this._write(rest, encoding, done));
  }

  /** @param {Done} done */
  _final(done) {
    this.descriptor.close();
    done();
  }
}

/** @type {Record<string, any> & ThisType<{descriptor: Descriptor}>} */
const sharedMembers = {
  ref() {
    this.descriptor.task.isRef = true;
    return this;
  },
  unref() {
    this.descriptor.task.isRef = false;
    return this;
  },
  _destroy(/** @type {unknown} */ error, /** @type {Done} */ done) {
    this.descriptor.close();
    done(error);
  },
};

for (const { prototype } of [DescriptorReader, DescriptorWriter]) {
  Object.defineProperties(prototype, Object.getOwnPropertyDescriptors(sharedMembers));
}
