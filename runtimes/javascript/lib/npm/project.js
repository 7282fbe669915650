// The folder that `npm` works on, and its JSON files.

import { ancestors, isFile, isFolder, readJson, readText } from '../modules/files.js';
import { currentDirectory } from '../node/fs/calls.js';
import { readdir } from '../node/fs/tree.js';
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

/** @type {(root: string, pattern: string) => string[]} */
const foldersMatching = (root, pattern) => {
  const holder = path.resolve(root, pattern.replace(/\/\*$/, ''));
  if (/[*?!{]/.test(path.relative(root, holder))) {
    throw new NpmError('ENOTSUP', `A workspace must be a folder or end with /*, unlike ${pattern}`);
  }
  if (!pattern.endsWith('/*')) return [holder];
  return isFolder(holder) ? readdir(holder).map((name) => `${holder}/${name}`) : [];
};

export class Project {
  /** @type {Project[] | undefined} */
  #workspaces;
  /** @type {Project | undefined} The one that has this as a workspace, if it was found that way. */
  owner;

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

  /** @returns {string} */
  get name() {
    return this.manifest.name ?? path.basename(this.folder);
  }

  /** @returns {Project[]} */
  get workspaces() {
    const { workspaces = [] } = this.manifest;
    return (this.#workspaces ??= /** @type {string[]} */ (workspaces.packages ?? workspaces)
      .flatMap((pattern) => foldersMatching(this.folder, pattern))
      .filter((folder) => isFile(`${folder}/package.json`))
      .map((folder) => Object.assign(new Project(folder), { owner: this })));
  }

  /**
   * The workspaces that the options name, or else the nearest project.
   * @param {Options} options
   */
  static chosen(options) {
    const nearest = Project.find(options);
    const names = options.all('workspace');
    if (names.length === 0 && !options.isOn('workspaces')) return [nearest];
    const root = nearest.owner ?? nearest;
    /** @param {string} name */
    const named = (name) => {
      const within = `${path.resolve(name)}/`;
      const found = root.workspaces.filter(
        (it) => it.name === name || `${it.folder}/`.startsWith(within),
      );
      if (found.length === 0) throw new NpmError('', `No workspaces found: --workspace=${name}`);
      return found;
    };
    const chosen = names.length > 0 ? [...new Set(names.flatMap(named))] : root.workspaces;
    if (chosen.length === 0) throw new NpmError('', 'No workspaces found!');
    return options.isOn('include-workspace-root') ? [root, ...chosen] : chosen;
  }

  /** @param {Options} options */
  static find(options) {
    const prefix = options.value('prefix');
    if (options.isGlobal) return new Project(path.resolve(prefix ?? GLOBAL_PREFIX, 'lib'), true);
    const isRoot = (/** @type {string} */ folder) =>
      isFile(`${folder}/package.json`) || isFolder(`${folder}/node_modules`);
    const here = currentDirectory();
    const folder = path.resolve(prefix ?? ancestors(here).find(isRoot) ?? here);
    const above = prefix ? [] : ancestors(folder).slice(1);
    const members = above.flatMap((it) => new Project(it).workspaces);
    return members.find((it) => it.folder === folder) ?? new Project(folder);
  }

  requireManifest() {
    if (isFile(this.file)) return;
    const message = `Could not read package.json: there is no ${this.file}. \`npm init -y\` makes one`;
    throw new NpmError('ENOENT', message, 254);
  }
}
