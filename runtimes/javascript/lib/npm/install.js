// `npm install`, `ci`, `uninstall`, `update` and `prune`.

import { isFile, readText } from '../modules/files.js';
import { process } from '../node/process.js';
import { apply } from './apply.js';
import { addAll, forget } from './dependencies.js';
import { adoptInstalled } from './installed.js';
import { Journal } from './journal.js';
import { INSTALL_SCRIPTS, lockOf } from './lockfile.js';
import { NpmError, say } from './output.js';
import { plan } from './plan.js';
import { jsonFor, Project, readManifest } from './project.js';
import { runInstallScript, runOwnScripts } from './scripts.js';
import { splitOperand } from './spec.js';
import { isBuiltIn, Stage } from './stage.js';

/** @import { Options } from './options.js' */
/** @import { Plan, Wishes } from './plan.js' */
/** @import { Manifest } from './project.js' */

/** @typedef {Partial<Wishes> & {operands?: string[], removed?: string[]}} Change */

/** @param {Options} options */
export function omittedTypes(options) {
  const isProduction =
    process.env.NODE_ENV === 'production' || /^prod/.test(options.value('only') ?? '');
  const omitted = [...options.all('omit')];
  if (options.isOn('production', isProduction)) omitted.push('dev');
  if (!options.isOn('optional', true)) omitted.push('optional');
  const unknown = omitted.find((type) => !['dev', 'optional', 'peer'].includes(type));
  if (unknown) throw new NpmError('EUSAGE', `--omit takes dev, optional or peer, not ${unknown}`);
  return omitted.filter((type) => !options.all('include').includes(type));
}

/** @param {Plan} plan */
function summary({ wanted, installed, kept }) {
  const paths = new Set(wanted.map((it) => it.path));
  const added = wanted.filter((it) => !installed.has(it.path)).length;
  const removed = [...installed.keys()].filter((it) => !paths.has(it)).length;
  const counts = Object.entries({ added, removed, changed: wanted.length - kept.size - added });
  const parts = counts
    .filter(([, count]) => count > 0)
    .map(([verb, count]) => `${verb} ${count} package${count === 1 ? '' : 's'}`);
  if (parts.length > 1) parts.push(`and ${parts.pop()}`);
  const seconds = process.uptime();
  const time = seconds < 1 ? `${Math.round(seconds * 1000)}ms` : `${Math.round(seconds)}s`;
  return `\n${parts.join(', ') || 'up to date'} in ${time}`;
}

/** @param {Plan} plan */
function runInstallScripts({ wanted, kept }) {
  const added = wanted.filter((it) => !kept.has(it) && !isBuiltIn(it.release)).reverse();
  const manifests = added.map((it) => readManifest(`${it.folder}/package.json`) ?? {});
  for (const event of INSTALL_SCRIPTS) {
    added.forEach((it, index) => runInstallScript(it.folder, manifests[index], event));
  }
}

/**
 * @type {(planned: Plan, journal: Journal, options: Options, before: Map<Project, string>) => void}
 */
const save = ({ root }, journal, options, before) => {
  for (const [{ file, manifest }, text] of before) {
    if (JSON.stringify(manifest) !== text) journal.write(file, jsonFor(file, manifest));
  }
  const { file, lockfile } = root.project;
  if (!options.isOn('package-lock', true)) return;
  const text = jsonFor(isFile(lockfile) ? lockfile : file, lockOf(root));
  if (!isFile(lockfile) || readText(lockfile) !== text) journal.write(lockfile, text);
};

/** @param {Manifest} manifest */
function checkOverrides({ overrides = {} }) {
  const [name] =
    Object.entries(overrides).find(
      ([key, text]) => typeof text !== 'string' || key.includes('@', 1),
    ) ?? [];
  if (name)
    throw new NpmError(
      'ENOTSUP',
      `"overrides" can only map a name to a range in this sandbox, unlike "${name}"`,
    );
}

/**
 * Either all of it happens or none. Workspaces share their owner's tree.
 * @type {(targets: Project[], options: Options, change: Change) => Plan}
 */
export const reify = (targets, options, { operands = [], removed = [], ...wishes }) => {
  const project = targets[0].owner ?? targets[0];
  checkOverrides(project.manifest);
  if (project.isGlobal) adoptInstalled(project);
  const before = new Map(targets.map((it) => [it, JSON.stringify(it.manifest)]));
  const stage = new Stage();
  const journal = new Journal(stage);
  try {
    let added = new Map();
    for (const target of targets) {
      for (const name of removed) forget(target.manifest, name);
      const found = addAll(target, operands, stage, options);
      if (target === project) added = found;
    }
    const rules = { ignoresPeers: options.isOn('legacy-peer-deps'), forces: options.isOn('force') };
    const usual = { added, renews: () => false, omitted: omittedTypes(options), isClean: false };
    const planned = plan(project, stage, rules, { ...usual, ...wishes });
    if (options.isOn('dry-run')) return planned;
    const isOnlyLocking = options.isOn('package-lock-only');
    if (!isOnlyLocking) apply(planned, journal);
    if (!project.isGlobal && !wishes.isClean && options.isOn('save', true))
      save(planned, journal, options, before);
    if (!isOnlyLocking && !options.isOn('ignore-scripts')) runInstallScripts(planned);
    return planned;
  } catch (error) {
    journal.undo();
    throw error;
  } finally {
    stage.remove();
  }
};

/** @type {(options: Options, change: Change) => number} */
const installProject = (options, change) => {
  const [chosen] = Project.chosen(options);
  const project = chosen.owner ?? chosen;
  project.requireManifest();
  const planned = reify([project], options, change);
  const isTrial = options.isOn('dry-run') || options.isOn('package-lock-only');
  if (change.isClean) planned.installed.clear();
  const status = isTrial ? 0 : runOwnScripts(project, [...INSTALL_SCRIPTS, 'prepare'], options);
  if (status === 0) say(summary(planned));
  return status;
};

/** @type {(options: Options, change: Change) => void} */
const alter = (options, change) => say(summary(reify(Project.chosen(options), options, change)));

/** @type {(options: Options, operands: string[]) => number | void} */
export const install = (options, operands) => {
  if (operands.length === 0 && !options.isGlobal) return installProject(options, {});
  return alter(options, { operands: operands.length > 0 ? operands : ['.'] });
};

/** @param {Options} options */
export const cleanInstall = (options) => installProject(options, { isClean: true });

/** @type {(options: Options, operands: string[]) => void} */
export const uninstall = (options, operands) => {
  if (operands.length === 0) throw new NpmError('EUSAGE', 'Must provide a package name to remove');
  alter(options, { removed: operands.map((operand) => splitOperand(operand)[0] ?? operand) });
};

/** @type {(options: Options, names: string[]) => void} */
export const update = (options, names) =>
  alter(options, { renews: (name) => names.length === 0 || names.includes(name) });

/** @param {Options} options */
export const prune = (options) => alter(options, {});
