// The folder that `npm` works on, and its JSON files.

import { ancestors, isFile, isFolder, readJson, readText } from '../modules/files.js';
import { currentDirectory } from '../node/fs/calls.js';
import { path } from '../node/path.js';
import { NpmError } from './output.js';

/** @import { Options } from './options.js' */

/** @typedef {Record<string, any>} Manifest A `package.json`, or a lockfile's entry. */

export const GLOBAL_PREFIX = '/opt/node';

/** @type {(file: string) => Manifest | undefined} */
export const readManifest = (file) => {
  if (!isFile(file)) return undefined;
  let manifest;
  try {
    manifest = readJson(file);
  } catch (error) {
    throw error instanceof SyntaxError ? new NpmError('EJSONPARSE', error.message) : error;
  }
  if (typeof manifest === 'object' && manifest && !Array.isArray(manifest)) return manifest;
  throw new NpmError('EJSONPARSE', `${file} must hold an object`);
};

/**
 * Indented as the file already is.
 * @type {(file: string, value: object) => string}
 */
export const jsonFor = (file, value) => {
  const indent = isFile(file) ? /^\s*\{\r?\n([ \t]+)/.exec(readText(file))?.[1] : undefined;
  return `${JSON.stringify(value, null, indent ?? 2)}\n`;
};

/** @type {<T>(object: Record<string, T>) => Record<string, T>} */
export const sortedByKey = (object) =>
  Object.fromEntries(Object.entries(object).sort(([a], [b]) => (a < b ? -1 : 1)));

/**
 * A package's commands, each with its file.
 * @type {(manifest: Manifest) => [string, string][]}
 */
export const commandsOf = ({ name = '', bin }) =>
  Object.entries(typeof bin === 'string' ? { [name]: bin } : (bin ?? {}))
    .map(([command, file]) => [path.basename(command), path.normalize(String(file))])
    .filter(([command]) => !/^\.{0,2}$/.test(command))
    .map(([command, file]) => [command, file]);

export class Project {
  /**
   * @param {string} folder
   * @param {boolean} isGlobal
   */
  constructor(folder, isGlobal = false) {
    this.folder = folder;
    this.isGlobal = isGlobal;
    this.file = path.join(folder, 'package.json');
    this.lockfile = path.join(folder, 'package-lock.json');
    this.manifest = (isGlobal ? undefined : readManifest(this.file)) ?? {};
  }

  /** @param {Options} options */
  static find(options) {
    const prefix = options.value('prefix');
    if (options.isGlobal) return new Project(path.resolve(prefix ?? GLOBAL_PREFIX, 'lib'), true);
    const isRoot = (/** @type {string} */ folder) =>
      isFile(`${folder}/package.json`) || isFolder(`${folder}/node_modules`);
    const here = currentDirectory();
    return new Project(path.resolve(prefix ?? ancestors(here).find(isRoot) ?? here));
  }

  requireManifest() {
    if (isFile(this.file)) return;
    const message = `Could not read package.json: there is no ${this.file}. \`npm init -y\` makes one`;
    throw new NpmError('ENOENT', message, 254);
  }
}
