// `path.win32`: a root, such as a drive or a share, and then a path as POSIX reads it.

import { requireType } from '../errors.js';
import { currentDirectory } from './fs/calls.js';

const DEVICE = /^(?:[a-z]:|\/\/[^/]+\/+[^/]+)/i;

/** @param {string} text */
const backward = (text) => text.replaceAll('/', '\\');

/** @type {(text: string) => [device: string, rest: string]} */
const split = (text) => {
  requireType(text, 'string', 'path');
  const forward = text.replaceAll('\\', '/');
  const device = DEVICE.exec(forward)?.[0] ?? '';
  return [device, forward.slice(device.length) || (device.startsWith('/') ? '/' : '')];
};

/** @param {Record<string, any>} posix */
export function windowsPaths(posix) {
  /** @param {string} text */
  const normalize = (text) => {
    const [device, rest] = split(text);
    return backward(device + posix.normalize(rest));
  };
  /** @param {string[]} parts */
  const resolve = (...parts) => {
    let [device, rests] = ['', [currentDirectory()]];
    for (const [own, rest] of parts.map(split)) {
      if (own && device && own.toLowerCase() !== device.toLowerCase()) rests = [currentDirectory()];
      device = own || device;
      rests.push(rest);
    }
    return backward(device + posix.resolve(...rests));
  };
  /** @param {string} text */
  const parse = (text) => {
    const [device, rest] = split(text);
    const parts = posix.parse(rest);
    // The separators stay as they were written.
    const [root, dir] = [parts.root, parts.dir].map((it) =>
      text.slice(0, device.length + it.length),
    );
    return { ...parts, root, dir };
  };
  return {
    sep: '\\',
    delimiter: ';',
    /** @type {(text: string, suffix?: string) => string} */
    basename: (text, suffix) => posix.basename(split(text)[1], suffix),
    dirname: (/** @type {string} */ text) => parse(text).dir || '.',
    extname: (/** @type {string} */ text) => parse(text).ext,
    format(/** @type {Record<string, string>} */ { root, dir = root, ...parts }) {
      return (dir ? dir + (dir === root ? '' : '\\') : '') + posix.format(parts);
    },
    isAbsolute: (/** @type {string} */ text) => split(text)[1].startsWith('/'),
    join: (/** @type {string[]} */ ...parts) =>
      normalize(
        parts
          .filter((it) => split(it) && it)
          .reduce(
            (all, it) =>
              (all && !/[\\/]$/.test(all) ? `${all}\\` : all) +
              (all ? it.replace(/^[\\/]+/, '') : it),
            '',
          ),
      ),
    normalize,
    parse,
    /** @type {(from: string, to: string) => string} */
    relative(from, to) {
      const [start, end] = [from, to].map((it) => resolve(it).split('\\').filter(Boolean));
      if (split(resolve(from))[0].toLowerCase() !== split(resolve(to))[0].toLowerCase())
        return resolve(to);
      let shared = 0;
      while (shared < start.length && start[shared].toLowerCase() === end[shared]?.toLowerCase())
        shared++;
      return [...start.slice(shared).fill('..'), ...end.slice(shared)].join('\\');
    },
    resolve,
    toNamespacedPath: (/** @type {string} */ text) =>
      resolve(text)
        .replace(/^\\\\(?![?.])/, '\\\\?\\UNC\\')
        .replace(/^(?=[a-z]:)/i, '\\\\?\\'),
  };
}
