// Changes to the file tree that can all be taken back.

import { isFolder } from '../modules/files.js';
import { writeFile } from '../node/fs/contents.js';
import { lstat } from '../node/fs/stats.js';
import { mkdir, readdir, rename, rm, symlink } from '../node/fs/tree.js';
import { path } from '../node/path.js';

/** @import { Stage } from './stage.js' */

export class Journal {
  /** @type {(() => void)[]} */
  #undoing = [];

  /** @param {Stage} stage It keeps what is removed. */
  constructor(stage) {
    this.stage = stage;
  }

  /** @type {(from: string, to: string) => void} */
  #rename(from, to) {
    rename(from, to);
    this.#undoing.push(() => {
      rm(from, { recursive: true, force: true });
      rename(to, from);
    });
  }

  /**
   * Gives where it went.
   * @param {string} file
   */
  remove(file) {
    const kept = this.stage.spare();
    if (lstat(file, { throwIfNoEntry: false })) this.#rename(file, kept);
    return kept;
  }

  /** @param {string} folder */
  removeIfEmpty(folder) {
    if (isFolder(folder) && readdir(folder).length === 0) this.remove(folder);
  }

  /** @type {(from: string, to: string) => void} */
  put(from, to) {
    const made = mkdir(path.dirname(to), { recursive: true });
    if (made) this.#undoing.push(() => rm(made, { recursive: true, force: true }));
    this.remove(to);
    this.#rename(from, to);
  }

  /** @type {(target: string, file: string) => void} */
  link(target, file) {
    const made = this.stage.spare();
    symlink(target, made);
    this.put(made, file);
  }

  /** @type {(file: string, text: string) => void} */
  write(file, text) {
    const made = this.stage.spare();
    writeFile(made, text);
    this.put(made, file);
  }

  undo() {
    for (const step of this.#undoing.splice(0).reverse()) step();
  }
}
