// Reads and writes packages' tarballs. As under npm, only regular files come out, and none can
// leave its folder.

import { loadBuiltin } from '../modules/builtins.js';
import { native } from '../native.js';
import { concat } from '../node/buffer.js';
import { readFile, writeFile } from '../node/fs/contents.js';
import { chmod, mkdir } from '../node/fs/tree.js';
import { path } from '../node/path.js';
import { NpmError } from './output.js';

/** @typedef {{name: string, isExecutable: boolean, contents: Uint8Array}} Entry */

const BLOCK = 512;
const NAME_LENGTH = 100;
/** npm's, so that the same files give the same tarball. */
const PACKED_TIME = 499_162_500;
const ELF = '\x7fELF';

/** @type {(bytes: Uint8Array, start?: number, length?: number) => string} */
const field = (bytes, start = 0, length = bytes.length) => {
  const whole = bytes.subarray(start, start + length);
  const end = whole.indexOf(0);
  return native.decodeUtf8(end < 0 ? whole : whole.subarray(0, end));
};

/**
 * @param {Uint8Array} tar
 * @returns {Generator<Entry>}
 */
function* filesIn(tar) {
  let longName;
  for (let at = 0; at < tar.length && tar[at] !== 0;) {
    const header = tar.subarray(at, at + BLOCK);
    const size = /^ *[0-7]+ *$/.test(field(header, 124, 12))
      ? parseInt(field(header, 124, 12), 8)
      : NaN;
    if (!(at + BLOCK + size <= tar.length))
      throw new Error('it is cut short, or is not a tar archive');
    const contents = tar.subarray(at + BLOCK, at + BLOCK + size);
    at += BLOCK + Math.ceil(size / BLOCK) * BLOCK;
    const type = field(header, 156, 1);
    if (type === 'x') longName = /^\d+ path=(.*)$/m.exec(field(contents))?.[1];
    else if (type === 'L') longName = field(contents);
    else {
      const prefix = field(header, 257, 6) === 'ustar' ? field(header, 345, 155) : '';
      const name = longName ?? `${prefix && `${prefix}/`}${field(header, 0, 100)}`;
      const isExecutable = (parseInt(field(header, 100, 8), 8) & 0o111) !== 0;
      longName = undefined;
      if (/^[07]?$/.test(type) && !name.endsWith('/')) yield { name, isExecutable, contents };
    }
  }
}

/** @type {(file: string, label: string) => Entry[]} */
const read = (file, label) => {
  const bytes = /** @type {Uint8Array} */ (readFile(file));
  const { gunzipSync } = loadBuiltin('zlib');
  try {
    return [...filesIn(bytes[0] === 0x1f && bytes[1] === 0x8b ? gunzipSync(bytes) : bytes)];
  } catch (/** @type {any} */ error) {
    if (error?.name !== 'Error') throw error;
    throw new NpmError('TAR_BAD_ARCHIVE', `The tarball of ${label} is damaged: ${error.message}`);
  }
};

/**
 * Gives the files' paths, and which of them are machine code.
 * @type {(file: string, folder: string, label: string) => {files: string[], binaries: string[]}}
 */
export const unpack = (file, folder, label) => {
  const [files, binaries] = /** @type {string[][]} */ ([[], []]);
  const folders = new Set([folder]);
  mkdir(folder);
  for (const { name, isExecutable, contents } of read(file, label)) {
    const parts = name.split('/').filter((part) => part && part !== '.');
    if (parts.length < 2 || parts.includes('..')) continue;
    const inner = parts.slice(1).join('/');
    const target = `${folder}/${inner}`;
    if (!folders.has(path.dirname(target))) mkdir(path.dirname(target), { recursive: true });
    folders.add(path.dirname(target));
    writeFile(target, contents);
    if (isExecutable) chmod(target, 0o755);
    files.push(inner);
    if (field(contents, 0, ELF.length) === ELF) binaries.push(inner);
  }
  return { files, binaries };
};

/** @type {(name: string, type: string, mode: number, contents: Uint8Array) => Uint8Array[]} */
const member = (name, type, mode, contents) => {
  const header = new Uint8Array(BLOCK);
  /** @type {(start: number, text: string) => void} */
  const put = (start, text) => header.set(native.encodeUtf8(text).subarray(0, NAME_LENGTH), start);
  /** @type {(start: number, digits: number, value: number) => void} */
  const putNumber = (start, digits, value) => put(start, value.toString(8).padStart(digits, '0'));
  put(0, name);
  putNumber(100, 7, mode);
  putNumber(124, 11, contents.length);
  putNumber(136, 11, PACKED_TIME);
  put(148, `${' '.repeat(8)}${type}`);
  put(257, 'ustar\x0000');
  put(
    148,
    `${header
      .reduce((sum, byte) => sum + byte)
      .toString(8)
      .padStart(6, '0')}\0`,
  );
  return [header, contents, new Uint8Array(-contents.length & (BLOCK - 1))];
};

/** @param {Entry[]} entries */
export function archive(entries) {
  const parts = entries.flatMap(({ name, isExecutable, contents }) => {
    const whole = native.encodeUtf8(`${name}\0`);
    const longName = whole.length > NAME_LENGTH ? member('././@LongLink', 'L', 0o644, whole) : [];
    return [...longName, ...member(name, '0', isExecutable ? 0o755 : 0o644, contents)];
  });
  return concat([...parts, new Uint8Array(2 * BLOCK)]);
}
