// Opening, reading and writing files.

import { invalidType, invalidValue, requireInteger } from '../../errors.js';
import { despiteSignals, STDERR } from '../../host.js';
import { CURRENT_POSITION, Errno, native } from '../../native.js';
import { throwIfAborted } from '../aborting.js';
import { asBuffer, concat } from '../buffer.js';
import { bytesOf, codecFor, encode } from '../encodings.js';
import { check, FileType, pathText, systemError } from './calls.js';
import { constants } from './constants.js';
import { exists, fstat } from './stats.js';
import { chmod, openedPaths, setCreationMode } from './tree.js';

const { O_WRONLY, O_RDWR, O_CREAT, O_EXCL, O_TRUNC, O_APPEND, O_DIRECTORY, O_NOFOLLOW } = constants;
// Every write is durable at once, and there is no terminal.
const IDLE_FLAGS = constants.O_SYNC | constants.O_NOCTTY | constants.O_NOATIME;

const WasiOpen = { create: 1, directory: 2, exclusive: 4, truncate: 8 };
const CHUNK_SIZE = 64 * 1024;

/** @param {string | number} flags */
function flagBits(flags) {
  if (typeof flags === 'number') {
    if (
      flags &
      ~(
        O_WRONLY |
        O_RDWR |
        O_CREAT |
        O_EXCL |
        O_TRUNC |
        O_APPEND |
        O_DIRECTORY |
        O_NOFOLLOW |
        IDLE_FLAGS
      )
    ) {
      throw invalidValue('flags', flags);
    }
    return flags;
  }
  if (!/^(?:rs?|wx?|a[sx]?)\+?$/.test(flags)) throw invalidValue('flags', flags);
  let bits = flags.includes('x') ? O_EXCL : 0;
  if (flags[0] !== 'r') bits |= O_CREAT | (flags[0] === 'w' ? O_TRUNC : O_APPEND);
  if (flags.includes('+')) return bits | O_RDWR;
  return flags[0] === 'r' ? bits : bits | O_WRONLY;
}

/** @type {(path: unknown, flags?: string | number | null, mode?: number | string) => number} */
export const open = (path, flags, mode) => {
  const text = pathText(path);
  const bits = flagBits(flags ?? 'r');
  if (bits & O_NOFOLLOW && typeof native.readLink(text) === 'string')
    throw systemError(Errno.ELOOP, 'open', text);
  const needsMode = mode !== undefined && mode !== null && bits & O_CREAT && !exists(text);
  const wasiFlags =
    (bits & O_CREAT ? WasiOpen.create : 0) |
    (bits & O_DIRECTORY ? WasiOpen.directory : 0) |
    (bits & O_EXCL ? WasiOpen.exclusive : 0) |
    (bits & O_TRUNC ? WasiOpen.truncate : 0);
  const [reads, writes, appends] = [
    !(bits & O_WRONLY),
    !!(bits & (O_WRONLY | O_RDWR)),
    !!(bits & O_APPEND),
  ];
  const opened = despiteSignals(() => native.open(text, wasiFlags, reads, writes, appends));
  const fd = check(opened, 'open', text);
  openedPaths.set(fd, text);
  if (needsMode) setCreationMode(text, mode);
  return fd;
};

/** @param {number} fd */
export function close(fd) {
  // Or the next file to be opened would take the place of a standard stream in later cells.
  if (requireInteger(fd, 'fd') > STDERR) check(native.close(fd), 'close');
}

/** @type {(position: unknown) => number} */
const filePosition = (position) =>
  position === null || position === undefined
    ? CURRENT_POSITION
    : requireInteger(Number(position), 'position', CURRENT_POSITION);

/**
 * The part of a buffer to use, and the position in the file.
 * @type {(buffer: unknown, rest: any[]) => [Uint8Array, number]}
 */
const transferArguments = (buffer, rest) => {
  const bytes = bytesOf(buffer);
  if (!bytes) throw invalidType('buffer', 'an instance of Buffer, TypedArray, or DataView', buffer);
  const isOptions = typeof rest[0] === 'object' && rest[0] !== null;
  const [offset, length, position] = isOptions
    ? [rest[0].offset, rest[0].length, rest[0].position]
    : rest;
  const start = requireInteger(offset ?? 0, 'offset', 0, bytes.length);
  const count = requireInteger(length ?? bytes.length - start, 'length', 0, bytes.length - start);
  return [bytes.subarray(start, start + count), filePosition(position)];
};

/** @type {(syscall: 'read' | 'write', fd: number, bytes: Uint8Array, position: number) => number} */
const transfer = (syscall, fd, bytes, position) => {
  requireInteger(fd, 'fd');
  const count = despiteSignals(() => native[syscall](fd, bytes, position));
  return check(count, syscall);
};

/** @type {(fd: number, buffer: unknown, ...rest: any[]) => number} */
export const read = (fd, buffer, ...rest) =>
  transfer('read', fd, ...transferArguments(buffer, rest));

/** @type {(fd: number, data: unknown, ...rest: any[]) => number} */
export const write = (fd, data, ...rest) => {
  const [bytes, position] =
    typeof data === 'string'
      ? [encode(data, rest[1]), filePosition(typeof rest[0] === 'string' ? null : rest[0])]
      : transferArguments(data, rest);
  return transfer('write', fd, bytes, position);
};

/** @type {(transferOne: typeof read) => (fd: number, buffers: ArrayBufferView[], position?: unknown) => number} */
const vectored = (transferOne) => (fd, buffers, position) => {
  let total = 0;
  for (const buffer of buffers) {
    const count = transferOne(fd, buffer, {
      position: typeof position === 'number' ? position + total : null,
    });
    total += count;
    if (count < buffer.byteLength) break;
  }
  return total;
};

export const readv = vectored(read);
export const writev = vectored(write);

/** @type {<T>(file: any, flags: string, mode: any, use: (fd: number) => T) => T} */
const withFile = (file, flags, mode, use) => {
  if (typeof (file?.fd ?? file) === 'number') return use(requireInteger(file.fd ?? file, 'fd'));
  const fd = open(file, flags, mode);
  try {
    return use(fd);
  } finally {
    close(fd);
  }
};

/** @type {(options: any) => Record<string, any>} */
const fileOptions = (options) => {
  throwIfAborted(options?.signal);
  return typeof options === 'string' ? { encoding: options } : (options ?? {});
};

/** @param {number} fd */
function readToEnd(fd) {
  const stat = native.stat(fd, true);
  if (typeof stat !== 'number' && stat[0] === FileType.directory)
    throw systemError(Errno.EISDIR, 'read');
  const chunks = [];
  // Sized so that a regular file usually fills one chunk, which then needs no copy.
  let chunk = new Uint8Array((typeof stat !== 'number' && stat[5]) || CHUNK_SIZE);
  let used = 0;
  for (;;) {
    const count = transfer('read', fd, chunk.subarray(used), CURRENT_POSITION);
    if (count === 0) break;
    used += count;
    if (used === chunk.length) {
      chunks.push(chunk);
      [chunk, used] = [new Uint8Array(chunks.length === 1 ? 1 : CHUNK_SIZE), 0];
    }
  }
  if (used > 0) chunks.push(chunk.subarray(0, used));
  return chunks.length === 1 && used === 0 ? asBuffer(chunks[0]) : concat(chunks);
}

/** @type {(fd: number, bytes: Uint8Array) => void} */
const writeAll = (fd, bytes) => {
  for (let done = 0; done < bytes.length;) done += write(fd, bytes, done);
};

/** @type {(file: unknown, options?: any) => string | Uint8Array} */
export const readFile = (file, options) => {
  const { encoding, flag = 'r' } = fileOptions(options);
  const codec = encoding && encoding !== 'buffer' && codecFor(encoding);
  const bytes = withFile(file, flag, undefined, readToEnd);
  return codec ? codec.decode(bytes) : bytes;
};

/** @type {(defaultFlag: string) => (file: unknown, data: unknown, options?: any) => void} */
const fileWriter = (defaultFlag) => (file, data, options) => {
  const { encoding, mode, flag = defaultFlag } = fileOptions(options);
  const bytes =
    typeof data === 'string' ? encode(data, encoding) : ArrayBuffer.isView(data) && bytesOf(data);
  if (!bytes) {
    throw invalidType(
      'data',
      'of type string or an instance of Buffer, TypedArray, or DataView',
      data,
    );
  }
  withFile(file, flag, mode, (fd) => writeAll(fd, bytes));
};

export const writeFile = fileWriter('w');
export const appendFile = fileWriter('a');

/** @type {(file: unknown, size?: number) => void} */
export const truncate = (file, size = 0) => {
  withFile(file, 'r+', undefined, (fd) =>
    check(native.truncate(fd, requireInteger(size, 'len')), 'ftruncate'),
  );
};

/**
 * Every write reaches the file tree at once, so only the descriptor is checked.
 * @param {number} fd
 */
export function fsync(fd) {
  fstat(fd);
}

/** @type {(source: unknown, target: unknown, mode?: number) => void} */
export const copyFile = (source, target, mode = 0) => {
  const [from, to] = [pathText(source), pathText(target)];
  const [type, permissions, , inode] = check(native.stat(from, true), 'copyfile', from, to);
  if (type === FileType.directory) throw systemError(Errno.EISDIR, 'copyfile', from, to);
  const existing = native.stat(to, true);
  if (typeof existing !== 'number') {
    if (mode & constants.COPYFILE_EXCL) throw systemError(Errno.EEXIST, 'copyfile', from, to);
    if (existing[3] === inode) return; // Truncating the target would empty the source.
  }
  withFile(from, 'r', undefined, (input) =>
    withFile(to, 'w', undefined, (output) => {
      const chunk = new Uint8Array(CHUNK_SIZE);
      for (let count; (count = read(input, chunk)) > 0;) writeAll(output, chunk.subarray(0, count));
    }),
  );
  chmod(to, permissions);
};
