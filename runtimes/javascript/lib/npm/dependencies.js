// Adds dependencies to a project's `package.json`, and removes them.

import { currentDirectory } from '../node/fs/calls.js';
import { path } from '../node/path.js';
import { Refusal } from './offers.js';
import { combined } from './plan.js';
import { sortedByKey } from './project.js';
import { checkedName, isVersion, parseSpec, semver, splitOperand } from './spec.js';
import { FIELDS } from './tree.js';

/** @import { Options } from './options.js' */
/** @import { NpmError } from './output.js' */
/** @import { Wishes } from './plan.js' */
/** @import { Manifest, Project } from './project.js' */
/** @import { Spec } from './spec.js' */
/** @import { Release, Stage } from './stage.js' */

/** @type {(manifest: Manifest, name: string, fields?: string[]) => void} */
export const forget = (manifest, name, fields = Object.values(FIELDS)) => {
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
  const sibling = (project.owner ?? project).workspaces.find((it) => it.name === given);
  const release = sibling ? { manifest: sibling.manifest, link: sibling.folder } : stage.find(spec);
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
export const addAll = (project, operands, stage, options) => {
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
