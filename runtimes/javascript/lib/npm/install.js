// `npm install`, `ci`, `uninstall`, `update` and `prune`.

import { isFile, readText } from '../modules/files.js';
import { currentDirectory } from '../node/fs/calls.js';
import { path } from '../node/path.js';
import { process } from '../node/process.js';
import { apply } from './apply.js';
import { adoptInstalled } from './installed.js';
import { Journal } from './journal.js';
import { INSTALL_SCRIPTS, lockOf } from './lockfile.js';
import { Refusal } from './offers.js';
import { NpmError, say } from './output.js';
import { combined, plan } from './plan.js';
import { jsonFor, Project, readManifest, sortedByKey } from './project.js';
import { runInstallScript, runOwnScript } from './scripts.js';
import { checkedName, isVersion, parseSpec, semver, splitOperand } from './spec.js';
import { isBuiltIn, Stage } from './stage.js';
import { FIELDS } from './tree.js';

/** @import { Options } from './options.js' */
/** @import { Plan, Wishes } from './plan.js' */
/** @import { Manifest } from './project.js' */
/** @import { Spec } from './spec.js' */
/** @import { Release } from './stage.js' */

/** @typedef {Partial<Wishes> & {operands?: string[], removed?: string[]}} Change */

/** @type {(manifest: Manifest, name: string, fields?: string[]) => void} */
const forget = (manifest, name, fields = Object.values(FIELDS)) => {
  for (const field of fields.filter((it) => Object.hasOwn(manifest[it] ?? {}, name))) {
    delete manifest[field][name];
    if (Object.keys(manifest[field]).length === 0) delete manifest[field];
  }
};

/** @type {(project: Project, name: string, spec: Spec, release: Release, options: Options) => string} */
const textToSave = ({ folder }, name, spec, { manifest: { version } }, options) => {
  if (!('wanted' in spec))
    return 'path' in spec ? `file:${path.relative(folder, spec.path)}` : spec.address;
  const usual = options.isOn('save-exact') ? version : `^${version}`;
  const isLoose = spec.kind === 'tag' || spec.wanted === '*' || isVersion(spec.wanted);
  const range =
    isLoose || semver('ranges/subset')(usual, spec.wanted, { loose: true }) ? usual : spec.wanted;
  return spec.name === name ? range : `npm:${spec.name}@${range}`;
};

/** @type {(project: Project, operand: string, stage: Stage, options: Options) => [string, Release]} */
const add = (project, operand, stage, options) => {
  const { manifest } = project;
  const [given, text] = splitOperand(operand);
  const listedIn = (/** @type {string} */ name) =>
    Object.values(FIELDS).findLast((field) => Object.hasOwn(manifest[field] ?? {}, name));
  // A bare name keeps to the range that the project already has for it.
  const listed =
    given && !text && !project.isGlobal ? manifest[listedIn(given) ?? '']?.[given] : undefined;
  const spec = parseSpec(
    given ?? operand,
    listed ?? text,
    listed ? project.folder : currentDirectory(),
  );
  const release = stage.find(spec);
  const name = given ?? checkedName(release.manifest.name ?? path.basename(release.link ?? ''));
  const asked = Object.entries(FIELDS).find(([type]) => options.isOn(`save-${type}`))?.[1];
  const field =
    (project.isGlobal ? undefined : asked) ??
    (options.isOn('dev') ? FIELDS.dev : listedIn(name)) ??
    FIELDS.prod;
  const mayShare = field === FIELDS.dev ? FIELDS.peer : field === FIELDS.peer && FIELDS.dev;
  forget(
    manifest,
    name,
    Object.values(FIELDS).filter((it) => it !== field && it !== mayShare),
  );
  manifest[field] = sortedByKey({
    ...manifest[field],
    [name]: textToSave(project, name, spec, release, options),
  });
  return [name, release];
};

/** @type {(project: Project, operands: string[], stage: Stage, options: Options) => Wishes['added']} */
const addAll = (project, operands, stage, options) => {
  /** @type {NpmError[]} */
  const faults = [];
  const added = operands.flatMap((operand) => {
    try {
      return [add(project, operand, stage, options)];
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      faults.push(error);
      return [];
    }
  });
  if (faults.length > 0) throw combined(faults);
  return new Map(added);
};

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

/** @type {(planned: Plan, journal: Journal, options: Options, before: string) => void} */
const save = ({ root }, journal, options, before) => {
  const { file, lockfile, manifest } = root.project;
  if (JSON.stringify(manifest) !== before) journal.write(file, jsonFor(file, manifest));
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
 * Either all of it happens or none.
 * @type {(project: Project, options: Options, change: Change) => Plan}
 */
export const reify = (project, options, { operands = [], removed = [], ...wishes }) => {
  checkOverrides(project.manifest);
  if (project.isGlobal) adoptInstalled(project);
  const before = JSON.stringify(project.manifest);
  const stage = new Stage();
  const journal = new Journal(stage);
  try {
    for (const name of removed) forget(project.manifest, name);
    const added = addAll(project, operands, stage, options);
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
  const project = Project.find(options);
  project.requireManifest();
  const runsScripts = !['ignore-scripts', 'dry-run', 'package-lock-only'].some((it) =>
    options.isOn(it),
  );
  /** @param {string[]} events */
  const firstFailure = (events) =>
    events.reduce((status, event) => status || (runsScripts ? runOwnScript(project, event) : 0), 0);
  const planned = reify(project, options, change);
  if (change.isClean) planned.installed.clear();
  const status = firstFailure([...INSTALL_SCRIPTS, 'prepare']);
  if (status === 0) say(summary(planned));
  return status;
};

/** @type {(options: Options, change: Change) => void} */
const alter = (options, change) => say(summary(reify(Project.find(options), options, change)));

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
