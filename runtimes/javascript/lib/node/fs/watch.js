// `fs.watch` and `fs.watchFile`. Both look for changes at intervals.

import { onAbort } from '../aborting.js';
import { on } from '../event-helpers.js';
import { EventEmitter } from '../events.js';
import { path as paths } from '../path.js';
import { timers } from '../timers.js';
import { native } from '../../native.js';
import { check, FileType, pathText } from './calls.js';
import { stat, Stats } from './stats.js';
import { readdir } from './tree.js';

const WATCH_INTERVAL = 20;
const STAT_INTERVAL = 5007;

class Watcher extends EventEmitter {
  #timer;

  /**
   * @param {() => void} look
   * @param {number} interval
   * @param {{persistent?: boolean}} [options]
   */
  constructor(look, interval, options) {
    super();
    this.#timer = timers.setInterval(look, interval);
    if (options?.persistent === false) this.unref();
  }

  ref() {
    this.#timer.ref();
    return this;
  }

  unref() {
    this.#timer.unref();
    return this;
  }

  close() {
    this.#timer.close();
    this.removeAllListeners('change');
    timers.setImmediate(() => this.emit('close'));
  }
}

/**
 * The inode of each name, and what changes when it is written to.
 * @type {(path: string, recursive: boolean) => Map<string, [inode: number, version: string]>}
 */
const survey = (path, recursive) => {
  const isFolder = stat(path, { throwIfNoEntry: false })?.isDirectory();
  const found = new Map();
  for (const name of isFolder ? readdir(path, { recursive }) : [paths.basename(path)]) {
    const raw = native.stat(isFolder ? `${path}/${name}` : path, !isFolder);
    if (typeof raw !== 'number')
      found.set(name, [raw[3], raw[0] === FileType.directory ? '' : `${raw.with(6, 0n)}`]);
  }
  return found;
};

/** @type {(path: unknown, options?: any, listener?: Function) => Watcher} */
export const watch = (path, options, listener) => {
  if (typeof options === 'function') [options, listener] = [undefined, options];
  const text = pathText(path);
  check(native.stat(text, true), 'watch', text);
  let known = survey(text, options?.recursive);
  const look = () => {
    const before = known;
    known = survey(text, options?.recursive);
    for (const name of new Set([...before.keys(), ...known.keys()])) {
      const [[oldInode, oldVersion] = [], [inode, version] = []] = [
        before.get(name),
        known.get(name),
      ];
      if (inode !== oldInode) watcher.emit('change', 'rename', name);
      if (version && version !== oldVersion) watcher.emit('change', 'change', name);
    }
  };
  const watcher = new Watcher(look, WATCH_INTERVAL, options);
  if (listener) watcher.on('change', listener);
  onAbort(options?.signal, () => watcher.close());
  return watcher;
};

/** @type {(path: unknown, options?: any) => AsyncGenerator<object>} */
export const changes = async function* (path, options) {
  const watcher = watch(path, options);
  try {
    for await (const change of on(watcher, 'change', { signal: options?.signal })) {
      const [eventType, filename] = /** @type {string[]} */ (change);
      yield { eventType, filename };
    }
  } finally {
    watcher.close();
  }
};

/** @type {Map<string, Watcher>} */
const statWatchers = new Map();

/** @type {(path: unknown, options: any, listener?: Function) => Watcher} */
export const watchFile = (path, options, listener) => {
  if (typeof options === 'function') [options, listener] = [undefined, options];
  const text = paths.resolve(pathText(path));
  /** @returns {any} */
  const describe = () =>
    stat(text, { throwIfNoEntry: false }) ?? new Stats([0, 0, 0, 0, 0, 0, 0n, 0n, 0n]);
  let known = describe();
  const look = () => {
    const before = known;
    known = describe();
    const fields = ['ctimeMs', 'mtimeMs', 'size', 'ino'];
    if (fields.some((it) => known[it] !== before[it])) watcher.emit('change', known, before);
  };
  const watcher =
    statWatchers.get(text) ?? new Watcher(look, options?.interval ?? STAT_INTERVAL, options);
  statWatchers.set(text, watcher);
  return watcher.on('change', listener);
};

/** @type {(path: unknown, listener?: Function) => void} */
export const unwatchFile = (path, listener) => {
  const text = paths.resolve(pathText(path));
  const watcher = statWatchers.get(text);
  if (listener && watcher?.off('change', listener).listenerCount('change') > 0) return;
  watcher?.close();
  statWatchers.delete(text);
};
