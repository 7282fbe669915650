// `package-lock.json`, as npm 7 and later write it. New entries have no addresses.

import { BUILT_IN_PACKAGES } from '../modules/files.js';
import { path } from '../node/path.js';
import { builtInManifest } from './offers.js';
import { warn } from './output.js';
import { commandsOf, readManifest, sortedByKey } from './project.js';
import { isBuiltIn } from './stage.js';
import { FIELDS, Package } from './tree.js';

/** @import { Manifest, Project } from './project.js' */
/** @import { Release } from './stage.js' */

export const INSTALL_SCRIPTS = ['preinstall', 'install', 'postinstall'];

const COPIED = `bundleDependencies cpu dependencies engines license optionalDependencies os
  peerDependencies peerDependenciesMeta`.split(/\s+/);
const FLAGS = ['dev', 'optional', 'devOptional', 'peer'];

/** @type {(project: Project, name: string, entry: Manifest) => Release | undefined} */
const releaseOf = (project, name, entry) => {
  if (entry.link) {
    const link = path.resolve(project.folder, entry.resolved);
    const manifest = readManifest(`${link}/package.json`);
    return manifest && { manifest, link };
  }
  const manifest = { name, ...entry };
  const builtIn = builtInManifest(manifest.name);
  if (builtIn && builtIn.version === entry.version) {
    return { manifest: builtIn, link: `${BUILT_IN_PACKAGES}/${builtIn.name}`, entry };
  }
  const isLocal = entry.resolved?.startsWith('file:');
  const tarball = isLocal
    ? path.resolve(project.folder, entry.resolved.slice('file:'.length))
    : undefined;
  return { manifest, tarball, integrity: entry.integrity, entry };
};

/** @param {Project} project */
export function readLocked(project) {
  const lock = project.isGlobal ? undefined : readManifest(project.lockfile);
  if (!lock) return undefined;
  if (!lock.packages)
    return void warn('package-lock.json is from npm 6 or earlier, and is not used');
  const root = Package.root(project);
  const byFolder = new Map([[project.folder, root]]);
  const depth = (/** @type {string} */ location) => location.split('node_modules/').length;
  const ownFirst = (/** @type {string} */ location) =>
    depth(location) + (location.startsWith('node_modules/') ? 0 : 0.5);
  for (const location of Object.keys(lock.packages).sort((a, b) => ownFirst(a) - ownFirst(b))) {
    const [, holder = '', name] =
      /^(?:(.*)\/)?node_modules\/((?:@[^/]+\/)?[^/]+)$/.exec(location) ?? [];
    const parent = byFolder.get(path.resolve(project.folder, holder));
    const entry = lock.packages[location];
    const release = name && !entry.inBundle ? releaseOf(project, name, entry) : undefined;
    if (!parent?.isManaged || !release) continue;
    const added = parent.add(name, release);
    byFolder.set(added.folder, added);
  }
  return root;
}

/** @type {(manifest: Manifest, fields: string[]) => Manifest} */
const pick = (manifest, fields) => {
  const isEmpty = (/** @type {any} */ value) => !value || Object.keys(value).length === 0;
  const bin = Object.fromEntries(commandsOf(manifest));
  const entries = [...fields.map((field) => [field, manifest[field]]), ['bin', bin]];
  return Object.fromEntries(entries.filter(([, value]) => !isEmpty(value)));
};

/** npm's order: a few keys first, then plain values, then objects. */
const inOrder = (/** @type {Manifest} */ { name, version, resolved, integrity, ...rest }) => {
  const entries = Object.entries(sortedByKey(rest));
  const isPlain = (/** @type {[string, any]} */ [, value]) =>
    typeof value !== 'object' || Array.isArray(value);
  const others = [...entries.filter(isPlain), ...entries.filter((entry) => !isPlain(entry))];
  return { name, version, resolved, integrity, ...Object.fromEntries(others) };
};

/** @param {Package} root */
function flagsIn(root) {
  /** @param {string[]} types */
  const without = (...types) => root.reach(({ type }) => !types.includes(type));
  const notDev = without('dev');
  const notOptional = without('optional', 'peerOptional');
  const neither = without('dev', 'optional', 'peerOptional');
  const notPeer = without('peer', 'peerOptional');
  return (/** @type {Package} */ it) => {
    const [dev, optional] = [!notDev.has(it), !notOptional.has(it)];
    const flags = [dev, optional, !dev && !optional && !neither.has(it), !notPeer.has(it)];
    return Object.fromEntries(FLAGS.map((flag, index) => [flag, flags[index] || undefined]));
  };
}

/** @param {Package} root */
export function lockOf(root) {
  const { folder, manifest } = root.project;
  const flagsOf = flagsIn(root);
  /** @param {Manifest} own */
  const ownEntry = (own) =>
    pick(own, ['name', 'version', 'workspaces', ...COPIED, ...Object.values(FIELDS)]);
  /** @type {Record<string, Manifest>} */
  const packages = { '': inOrder(ownEntry(manifest)) };
  for (const it of root.all().slice(1)) {
    const { link, tarball, integrity, entry } = it.release;
    const location = path.relative(folder, it.path);
    if (link && !isBuiltIn(it.release)) {
      packages[location] = { resolved: path.relative(folder, link), link: true };
      packages[path.relative(folder, link)] ??= inOrder({
        ...ownEntry(it.manifest),
        name: it.manifest.name === path.basename(link) ? undefined : it.manifest.name,
        ...flagsOf(it),
      });
      continue;
    }
    const { name, version, scripts } = it.manifest;
    const described = entry ?? {
      ...(link ? pick({ ...it.manifest, bin: {} }, ['license']) : pick(it.manifest, COPIED)),
      name: name === it.name ? undefined : name,
      version,
      resolved: tarball && `file:${path.relative(folder, tarball)}`,
      integrity,
      hasInstallScript: INSTALL_SCRIPTS.some((script) => scripts?.[script]) || undefined,
    };
    packages[location] = inOrder({ ...described, ...flagsOf(it) });
  }
  const { name = path.basename(folder), version } = manifest;
  return { name, version, lockfileVersion: 3, requires: true, packages: sortedByKey(packages) };
}
