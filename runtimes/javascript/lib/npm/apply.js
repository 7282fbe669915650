// Makes `node_modules` match a plan.

import { isFile, isFolder } from '../modules/files.js';
import { native } from '../native.js';
import { readFile, writeFile } from '../node/fs/contents.js';
import { exists } from '../node/fs/stats.js';
import { chmod, readdir } from '../node/fs/tree.js';
import { path } from '../node/path.js';
import { commandsOf, readManifest } from './project.js';
import { isBuiltIn } from './stage.js';

/** @import { Journal } from './journal.js' */
/** @import { Plan } from './plan.js' */
/** @import { Package } from './tree.js' */

/** @param {Package} holder */
const binFolder = ({ parent, project, folder }) =>
  project.isGlobal && !parent ? path.resolve(folder, '../bin') : `${folder}/node_modules/.bin`;

/** @param {string} file */
function makeRunnable(file) {
  const text = String(readFile(file, 'latin1'));
  if (/^#!.*\r\n/.test(text)) writeFile(file, text.replace('\r\n', '\n'), 'latin1');
  chmod(file, 0o755);
}

/** @type {(it: Package, isNew: boolean, journal: Journal, linked: Set<string>) => void} */
const linkCommands = (it, isNew, journal, linked) => {
  const folder = binFolder(it.parent ?? it);
  for (const [command, inner] of commandsOf(readManifest(`${it.path}/package.json`) ?? {})) {
    const [file, link] = [path.join(it.path, path.resolve('/', inner)), `${folder}/${command}`];
    const isOurs = isBuiltIn(it.release);
    const target = isOurs ? `/usr/bin/${path.basename(inner)}` : path.relative(folder, file);
    if (linked.has(link) || !isFile(isOurs ? target : file)) continue;
    linked.add(link);
    if (isNew && !isOurs) makeRunnable(file);
    if (native.readLink(link) !== target) journal.link(target, link);
  }
};

/** @type {(it: Package, journal: Journal, linked: Set<string>) => void} */
const tidyAfter = (it, journal, linked) => {
  const folder = binFolder(it.parent ?? it);
  const own = commandsOf(it.manifest).map(([command]) => command);
  for (const command of isFolder(folder) ? readdir(folder).map(String) : []) {
    const link = `${folder}/${command}`;
    if (!linked.has(link) && (own.includes(command) || !exists(link))) journal.remove(link);
  }
  if (it.name.startsWith('@')) journal.removeIfEmpty(path.dirname(it.path));
};

/** @type {(plan: Plan, journal: Journal) => void} */
export const apply = ({ wanted, installed, kept }, journal) => {
  const staying = new Set([...kept].map((it) => it.path));
  const leaving = [...installed.values()].filter((it) => !staying.has(it.path));
  // One that stays within one that leaves must step aside, and come back.
  const moving = new Set(leaving);
  for (const it of installed.values()) if (it.parent && moving.has(it.parent)) moving.add(it);
  const arriving = wanted.filter((it) => !kept.has(it) && !it.release.link);
  const folders = new Map(arriving.map((it) => [it.path, journal.stage.take(it.release)]));
  for (const it of [...moving].sort((a, b) => b.depth - a.depth)) {
    const aside = journal.remove(it.path);
    if (staying.has(it.path)) folders.set(it.path, aside);
  }
  for (const it of wanted) {
    const [folder, { link }] = [folders.get(it.path), it.release];
    if (folder) journal.put(folder, it.path);
    else if (link && !kept.has(it)) {
      journal.link(
        isBuiltIn(it.release) ? link : path.relative(path.dirname(it.path), link),
        it.path,
      );
    }
  }
  const linked = new Set();
  for (const it of wanted) linkCommands(it, !kept.has(it), journal, linked);
  for (const it of leaving) tidyAfter(it, journal, linked);
};
