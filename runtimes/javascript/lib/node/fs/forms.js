// The callback and promise forms of an operation on files.

import { requireType } from '../../errors.js';
import { Buffer } from '../buffer.js';
import { setImmediate } from '../timers.js';
import { close, open, read, readv, write, writev } from './contents.js';

/**
 * These give their buffer as well as a count. With promises, the two have these names.
 * @type {Map<Function, string[]>}
 */
const TRANSFERS = new Map(
  /** @type {[Function, string[]][]} */ ([
    [read, ['bytesRead', 'buffer']],
    [readv, ['bytesRead', 'buffers']],
    [write, ['bytesWritten', 'buffer']],
    [writev, ['bytesWritten', 'buffers']],
  ]),
);

/**
 * The arguments of `read`, whose buffer may be among its options or be left out.
 * @type {(args: any[]) => any[]}
 */
const withBuffer = ([fd, first, ...rest]) =>
  ArrayBuffer.isView(first)
    ? [fd, first, ...rest]
    : [fd, first?.buffer ?? Buffer.alloc(16384), first ?? {}];

/**
 * The work is done at once, and only its result waits for the next turn of the event loop.
 * @type {(operation: Function) => (...args: any[]) => void}
 */
export const withCallback =
  (operation) =>
  (...args) => {
    const done = operation === close && args.length === 1 ? () => {} : args.pop();
    requireType(done, 'function', 'cb');
    if (operation === read) args = withBuffer(args);
    try {
      const result = operation(...args);
      const results = TRANSFERS.has(operation) ? [result, args[1]] : [result];
      setImmediate(done, null, ...(result === undefined ? [] : results));
    } catch (error) {
      // Bad arguments are thrown, and failures of the file system passed on.
      if (error instanceof TypeError || error instanceof RangeError) throw error;
      setImmediate(done, error);
    }
  };

/** @type {(operation: Function) => (...args: any[]) => Promise<any>} */
export const withPromise =
  (operation) =>
  (...args) =>
    new Promise((resolve, reject) => {
      try {
        setImmediate(resolve, operation(...args));
      } catch (error) {
        setImmediate(reject, error);
      }
    });

/** @type {(operation: Function) => (fd: number, ...args: any[]) => Promise<object>} */
export const promisedTransfer =
  (operation) =>
  async (...args) => {
    const [fd, buffer, ...rest] = operation === read ? withBuffer(args) : args;
    const [countName, bufferName] = TRANSFERS.get(operation) ?? [];
    const count = await withPromise(operation)(fd, buffer, ...rest);
    return { __proto__: null, [countName]: count, [bufferName]: buffer };
  };

/**
 * With promises, the data may also be a stream or another iterable.
 * @type {(writeWhole: Function, usualFlag: string) => (file: any, data: any, options?: any) => Promise<void>}
 */
export const promisedWrite = (writeWhole, usualFlag) => async (file, data, options) => {
  const isPieces =
    typeof data === 'object' &&
    !ArrayBuffer.isView(data) &&
    (data?.[Symbol.asyncIterator] ?? data?.[Symbol.iterator]);
  if (!isPieces) return withPromise(writeWhole)(file, data, options);
  const given = file.fd ?? (typeof file === 'number' ? file : undefined);
  const fd = given ?? open(file, options?.flag ?? usualFlag, options?.mode);
  try {
    for await (const piece of data) writeWhole(fd, piece, options);
  } finally {
    if (given === undefined) close(fd);
  }
};
