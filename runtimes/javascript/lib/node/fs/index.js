// `fs` and `fs/promises`: each operation in its synchronous, callback and promise forms.

import { requireType, withMissing } from '../../errors.js';
import { deferred, loadPart } from '../../lazy.js';
import { setImmediate } from '../timers.js';
import { constants } from './constants.js';
import {
  appendFile,
  close,
  copyFile,
  fsync,
  open,
  read,
  readFile,
  readv,
  truncate,
  write,
  writeFile,
  writev,
} from './contents.js';
import { Dir } from './dir.js';
import { promisedTransfer, promisedWrite, withCallback, withPromise } from './forms.js';
import { FileHandle } from './handle.js';
import { access, Dirent, exists, fstat, lstat, stat, Stats } from './stats.js';
import { ReadStream, WriteStream } from './streams.js';
import {
  chmod,
  chown,
  fchmod,
  fchown,
  futimes,
  lchown,
  link,
  lutimes,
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
  chown,
  copyFile,
  lchown,
  link,
  lstat,
  lutimes,
  mkdir,
  mkdtemp,
  /** @type {(path: unknown, options?: object) => Dir} */
  opendir: (path, options) => new Dir(path, options),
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
  fchmod,
  fchown,
  fdatasync: fsync,
  fstat,
  fsync,
  ftruncate: truncate,
  futimes,
  open,
  read,
  readv,
  write,
  writev,
};

/** @type {(...args: Parameters<typeof open>) => object} */
const openHandle = (...args) => new FileHandle(open(...args));

const { cp, cpSync } = deferred('node/fs/copy.js', 'cp cpSync');
const { changes, ...watching } = deferred(
  'node/fs/watch.js',
  'changes unwatchFile watch watchFile',
);

/** @type {Record<string, unknown>} */
const promises = { constants, cp, open: withPromise(openHandle), watch: changes };

/** @type {Record<string, any>} */
export const fs = {
  ...watching,
  ...Object.fromEntries(Object.entries(constants).filter(([name]) => name.endsWith('_OK'))),
  Dir,
  Dirent,
  ReadStream,
  Stats,
  WriteStream,
  constants,
  createReadStream: (/** @type {unknown} */ path, /** @type {unknown} */ options) =>
    new ReadStream(path, options),
  createWriteStream: (/** @type {unknown} */ path, /** @type {unknown} */ options) =>
    new WriteStream(path, options),
  cp(/** @type {any[]} */ ...args) {
    const done = args.pop();
    requireType(done, 'function', 'cb');
    cp(...args).then(
      () => setImmediate(done, null),
      (/** @type {unknown} */ error) => setImmediate(done, error),
    );
  },
  cpSync,
  /** @type {(path: unknown, options?: object) => Promise<unknown>} */
  openAsBlob: async (path, options) =>
    new (loadPart('node/web/blob.js').Blob)([readFile(path)], options),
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

promises.appendFile = promisedWrite(appendFile, 'a');
promises.writeFile = promisedWrite(writeFile, 'w');
for (const form of [fs.realpath, fs.realpathSync]) form.native = form;

const promisified = Symbol.for('nodejs.util.promisify.custom');
for (const name of ['read', 'readv', 'write', 'writev']) {
  const transfer = promisedTransfer(BY_DESCRIPTOR[name]);
  /** @type {typeof transfer} */
  const value = async (...args) => ({ ...(await transfer(...args)) });
  Object.defineProperty(fs[name], promisified, { value });
}
Object.defineProperty(fs.exists, promisified, { value: withPromise(exists) });

withMissing(promises, 'fs.promises', 'statfs');
withMissing(fs, 'fs', 'statfs statfsSync');
