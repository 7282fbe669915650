// `fs.cp`.

import { codedError } from '../../errors.js';
import { path as paths } from '../path.js';
import { pathText } from './calls.js';
import { copyFile } from './contents.js';
import { lstat, stat } from './stats.js';
import { chmod, mkdir, readdir, readlink, symlink, unlink, utimes } from './tree.js';

/** @type {(code: string, message: string) => Error} */
const refusal = (code, message) => codedError(Error, `ERR_FS_${code}`, message);

/** @type {(from: string, to: string, source: any, target: any) => void} */
const checkPair = (from, to, source, target) => {
  if (target?.ino === source.ino)
    throw refusal('CP_EINVAL', `src and dest cannot be the same ${to}`);
  if (target && source.isDirectory() !== target.isDirectory()) {
    throw source.isDirectory()
      ? refusal('CP_DIR_TO_NON_DIR', `Cannot overwrite non-directory ${to} with directory ${from}`)
      : refusal('CP_NON_DIR_TO_DIR', `Cannot overwrite directory ${to} with non-directory ${from}`);
  }
  if (source.isDirectory() && paths.resolve(to).startsWith(`${paths.resolve(from)}/`)) {
    throw refusal('CP_EINVAL', `Cannot copy ${from} to a subdirectory of self ${to}`);
  }
};

/**
 * Yields each verdict of the filter, and is given it back once it has settled.
 * @type {(from: string, to: string, options: Record<string, any>) => Generator<unknown, void, unknown>}
 */
const copy = function* (from, to, options) {
  if (options.filter && !(yield options.filter(from, to))) return;
  const describe = options.dereference ? stat : lstat;
  /** @type {any[]} */
  const [source, target] = [describe(from), describe(to, { throwIfNoEntry: false })];
  checkPair(from, to, source, target);
  if (source.isDirectory() && !options.recursive) {
    throw refusal('EISDIR', `Recursive option not enabled, cannot copy a directory: ${from}`);
  }
  mkdir(source.isDirectory() ? to : paths.dirname(to), { recursive: true });
  if (source.isDirectory()) {
    for (const name of readdir(from))
      yield* copy(paths.join(from, `${name}`), paths.join(to, `${name}`), options);
    if (!target) chmod(to, source.mode);
  } else if (source.isSymbolicLink()) {
    const text = String(readlink(from));
    if (target) unlink(to);
    symlink(options.verbatimSymlinks ? text : paths.resolve(paths.dirname(from), text), to);
  } else if (source.isFIFO()) {
    throw refusal('CP_FIFO_PIPE', `Cannot copy a FIFO pipe: ${from}`);
  } else if (!target || options.force !== false) {
    if (target) unlink(to);
    copyFile(from, to, options.mode);
    if (options.preserveTimestamps) utimes(to, source.atime, source.mtime);
  } else if (options.errorOnExist) {
    throw refusal('CP_EEXIST', `Target already exists: ${to}`);
  }
};

/** @type {(from: unknown, to: unknown, options?: object) => void} */
export const cpSync = (from, to, options = {}) => {
  const steps = copy(pathText(from), pathText(to), options);
  for (let step = steps.next(); !step.done; step = steps.next(step.value)) {
    if (step.value instanceof Promise) {
      throw codedError(
        TypeError,
        'ERR_INVALID_RETURN_VALUE',
        'The "filter" function must return a boolean',
      );
    }
  }
};

/** @type {(from: unknown, to: unknown, options?: object) => Promise<void>} */
export const cp = async (from, to, options = {}) => {
  const steps = copy(pathText(from), pathText(to), options);
  for (let step = steps.next(); !step.done;) step = steps.next(await step.value);
};
