// The functions that glue/ provides.

/**
 * A script or module that has been compiled. It is not an object: only pass it back.
 * @typedef {{readonly compiled: unique symbol}} Compiled
 */

/**
 * File type, permission and FIFO bits, device, inode, links, size, and three times in nanoseconds.
 * @typedef {[number, number, number, number, number, number, bigint, bigint, bigint]} RawStat
 */

/** @typedef {[fd: number, isWrite: boolean]} Wait */

/** @typedef {(source: string, name: string, firstLine: number, onlyChecks?: boolean) => any} RunScript */

/**
 * File calls fail by returning a negated WASI error number.
 * @typedef {object} Native
 * @property {Record<string, Function>} hooks What the glue calls back.
 * @property {Promise<unknown>[]} rejections Promises that had no handler when they were rejected.
 * @property {() => void} runJobs
 * @property {() => void} dropJobs
 * @property {() => never} stopCell Unwinds the cell past every `catch` and `finally`.
 * @property {() => boolean} ranOutOfMemory
 * @property {(source: string, name: string) => Compiled} compileScript
 * @property {(source: string, name: string) => Compiled} compileModule
 * @property {(module: Compiled) => Record<string, unknown>} importMeta
 * @property {(name: string) => [isRunning: boolean, awaits: boolean, imports: string[]] | undefined} describeModule
 * @property {(compiled: Compiled) => Promise<unknown>} evaluate A script resolves to `{value}`.
 * @property {(request: string) => string} callHost
 * @property {() => bigint} monotonicNanoseconds
 * @property {(waits: Wait[], milliseconds: number) => number[] | number} poll The indexes of those that are ready.
 * @property {() => void} reseed
 * @property {() => string[]} environment
 * @property {() => [total: number, used: number, buffers: number]} memoryUsage
 * @property {(bytes: Uint8Array) => boolean} isUtf8
 * @property {(bytes: Uint8Array) => string} decodeUtf8
 * @property {(text: string) => Uint8Array} encodeUtf8
 * @property {(bytes: Uint8Array) => string} decodeLatin1
 * @property {(text: string) => Uint8Array} encodeUtf16
 * @property {(a: Uint8Array, b: Uint8Array) => number} compareBytes
 * @property {(bytes: Uint8Array, wanted: Uint8Array, from: number) => number} findBytes
 * @property {(bytes: Uint8Array) => void} fillRandom
 * @property {() => number} processorMicroseconds
 * @property {(span: number) => string} lastMatch
 * @property {RunScript} runScript
 * @property {() => RunScript} newRealm
 * @property {(milliseconds: number, action: () => unknown) => unknown[]} runWithin Empty if it ran out of time.
 * @property {(context: unknown) => any} swapAsyncContext Returns the one before.
 * @property {<T extends Function>(action: T) => T} bindToAsyncContext
 * @property {(kind: number, windowBits?: number, level?: number, memLevel?: number, strategy?: number) => object} newCodec
 * @property {(codec: object, first: number, second: number) => boolean} tuneCodec A level and a strategy, or Brotli's key and value.
 * @property {(codec: object, words: Uint8Array) => boolean} setDictionary
 * @property {(codec: object, input: Uint8Array, output: Uint8Array, flush: number) => [status: number, unread: number, room: number, fault?: string]} runCodec
 * @property {(bytes: Uint8Array, start: number) => number} crc32
 * @property {(index: number) => Uint8Array} startHash
 * @property {(state: Uint8Array, bytes: Uint8Array) => void} updateHash
 * @property {(state: Uint8Array, digest: Uint8Array) => void} finishHash
 * @property {(inner: Uint8Array, outer: Uint8Array, sum: Uint8Array, iterations: number) => void} stretch
 * @property {(block: Uint8Array, table: Uint8Array) => void} scryptMix
 * @property {(mode: number, encrypts: boolean, key: Uint8Array, iv: Uint8Array) => Uint8Array} startCipher
 * @property {(state: Uint8Array, bytes: Uint8Array) => void} applyCipher In place.
 * @property {(state: Uint8Array, bytes: Uint8Array) => void} authenticate
 * @property {(state: Uint8Array, tag: Uint8Array) => void} writeTag
 * @property {(value: unknown) => string | undefined} className
 * @property {(promise: Promise<unknown>) => number} promiseState
 * @property {(promise: Promise<unknown>) => any} promiseResult
 * @property {(promise: Promise<unknown>) => boolean} promiseIsHandled
 * @property {(promise: Promise<unknown>) => void} markHandled
 * @property {(proxy: object) => [target: object, handler: object] | null} proxyParts
 * @property {(iterator: object) => [yieldsPairs: boolean, items: any[]]} peekIterator
 * @property {(object: object) => (string | symbol)[]} namedKeys
 * @property {(date: DateConstructor, reader?: (...args: any[]) => number) => void} readDatesWith
 * @property {(path: string, flags: number, read: boolean, write: boolean, append: boolean) => number} open
 * @property {(fd: number) => number} close
 * @property {(fd: number, bytes: Uint8Array, position: number, mustNotWait?: boolean) => number} read
 * @property {(fd: number, bytes: Uint8Array, position: number, mustNotWait?: boolean) => number} write
 * @property {(fd: number, size: number) => number} truncate
 * @property {(file: string | number, followLinks: boolean) => RawStat | number} stat
 * @property {(file: string | number, accessed: bigint, modified: bigint, ofLink?: boolean) => number} setTimes
 * @property {(fd: number) => [name: string, type: number][] | number} listFolder
 * @property {(path: string) => string | number} readLink
 * @property {(change: number, path: string, newPath?: string) => number} changeTree
 */

/** @type {Native} */
export const native = /** @type {any} */ (import.meta).native;

export const PromiseState = { pending: 0, fulfilled: 1, rejected: 2 };

export const TreeChange = { mkdir: 0, rmdir: 1, unlink: 2, rename: 3, link: 4, symlink: 5 };

/** As the position of a read or write: wherever the descriptor stands. */
export const CURRENT_POSITION = -1;

/** As the glue returns them. */
export const Errno = {
  EACCES: -2,
  EAGAIN: -6,
  EEXIST: -20,
  EINTR: -27,
  EISDIR: -31,
  ELOOP: -32,
  EMFILE: -33,
  ENOBUFS: -42,
  ENOENT: -44,
  ENOEXEC: -45,
  ENOTDIR: -54,
  EPERM: -63,
  EPIPE: -64,
  ETIMEDOUT: -73,
};
