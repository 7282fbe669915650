// Reads what is in `node_modules`.

import { isFolder } from '../modules/files.js';
import { native } from '../native.js';
import { realPath } from '../node/fs/calls.js';
import { readdir } from '../node/fs/tree.js';
import { path } from '../node/path.js';
import { NpmError } from './output.js';
import { readManifest } from './project.js';
import { isName } from './spec.js';
import { bundledNames, Package } from './tree.js';

/** @import { Project } from './project.js' */

/** @param {string} folder */
const namesIn = (folder) => (isFolder(folder) ? readdir(folder).map(String) : []);

/** @param {string} folder A damaged package counts as one with no version, so it gets replaced. */
function manifestIn(folder) {
  try {
    return readManifest(`${folder}/package.json`) ?? {};
  } catch (error) {
    if (error instanceof NpmError) return {};
    throw error;
  }
}

/** @type {(file: string) => string | undefined} */
const linkAt = (file) => {
  const target = native.readLink(file);
  if (typeof target !== 'string') return undefined;
  return isFolder(file) ? realPath(file, 'realpath') : path.resolve(path.dirname(file), target);
};

/** @param {Project} project */
export function readInstalled(project) {
  const root = Package.root(project);
  const pending = [root];
  const seen = new Set();
  for (const holder of pending) {
    if (!holder.isManaged || seen.has(holder.folder)) continue;
    seen.add(holder.folder);
    const folder = `${holder.folder}/node_modules`;
    const names = namesIn(folder)
      .flatMap((name) =>
        name[0] === '@' ? namesIn(`${folder}/${name}`).map((it) => `${name}/${it}`) : name,
      )
      .filter(isName);
    // What a package came with is part of it.
    const isBundle =
      holder.parent && !holder.release.link && bundledNames(holder.manifest).length > 0;
    for (const name of names) {
      const file = `${folder}/${name}`;
      const release = { manifest: manifestIn(file), link: linkAt(file) };
      if (!isBundle || holder.edges.some((edge) => edge.name === name))
        pending.push(holder.add(name, release));
    }
  }
  return root;
}

/**
 * The global folder has no `package.json`, so whatever is there is wanted.
 * @param {Project} project
 */
export function adoptInstalled(project) {
  const wanted = [...readInstalled(project).children].map(([name, { release }]) => {
    const own = release.manifest.name ?? name;
    return [name, release.link ? `file:${release.link}` : own === name ? '*' : `npm:${own}`];
  });
  project.manifest.dependencies = Object.fromEntries(wanted);
}
