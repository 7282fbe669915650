// Decides what is to be installed: the tree that is wanted, less what is omitted or cannot be had.

import { readInstalled } from './installed.js';
import { readLocked } from './lockfile.js';
import { nativeCodeIn } from './native-code.js';
import { builtInManifest, Refusal } from './offers.js';
import { NpmError, warn } from './output.js';
import { Resolver, Tolerated } from './resolve.js';
import { isMet } from './tree.js';

/** @import { Project } from './project.js' */
/** @import { Rules } from './resolve.js' */
/** @import { Release, Stage } from './stage.js' */
/** @import { Edge, Package } from './tree.js' */

/**
 * @typedef {object} Wishes
 * @property {Map<string, Release>} added What the command line named.
 * @property {(name: string) => boolean} renews Whether to choose this package's version afresh.
 * @property {string[]} omitted Types of dependency.
 * @property {boolean} isClean `npm ci`: the lockfile decides all, and nothing installed is kept.
 */

/**
 * @typedef {object} Plan
 * @property {Package} root What the lockfile is to hold.
 * @property {Package[]} wanted What is to be on disk, each before those within it.
 * @property {Map<string, Package>} installed What is on disk, by path.
 * @property {Set<Package>} kept Those wanted that are there already.
 */

/** @type {(there: Release | undefined, wanted: Release) => boolean} */
const isSame = (there, { manifest, link, tarball, entry }) => {
  if (!there || there.link !== link) return false;
  if (link) return true;
  // A tarball that was named anew may have changed, with the same version.
  const isRepacked = tarball !== undefined && !entry;
  return (
    !isRepacked &&
    there.manifest.name === manifest.name &&
    there.manifest.version === manifest.version
  );
};

/** @type {(edge: Edge, reached: Map<Package, Edge | undefined>) => string} */
const whoRequires = ({ from }, reached) => {
  const chain = [];
  for (let it = from; it.parent; it = reached.get(it)?.from ?? it.parent) chain.push(it.label);
  return chain.length > 0 ? `\nIt is required by ${chain.join(', which is required by ')}.` : '';
};

/**
 * @param {Package} root
 * @param {string[]} omitted
 */
function requireInSync(root, omitted) {
  const isRequired = (/** @type {Edge} */ { type }) =>
    /^(?:prod|dev)$/.test(type) && !omitted.includes(type);
  const edges = [...root.reach(isRequired).keys()].flatMap((it) => it.edges);
  const unmet = edges.filter(
    (edge) => isRequired(edge) && !isMet(edge) && !builtInManifest(edge.name),
  );
  if (unmet.length === 0) return;
  const problem =
    '`npm ci` needs package.json and package-lock.json to be in sync. Run `npm install`.';
  const missing = unmet.map(({ name, text }) => `Missing: ${name}@${text} from lock file`);
  throw new NpmError('EUSAGE', [problem, ...missing].join('\n'));
}

class Planner {
  /** @type {Map<Package, NpmError>} Those in the lockfile that cannot be had. */
  #lacking = new Map();

  /**
   * @param {Resolver} resolver
   * @param {Map<string, Package>} installed
   * @param {Wishes} wishes
   */
  constructor(resolver, installed, wishes) {
    this.resolver = resolver;
    this.installed = installed;
    this.wishes = wishes;
  }

  /** @param {Edge} edge */
  #isWanted = (edge) => this.resolver.keeps(edge) && !this.wishes.omitted.includes(edge.type);

  /** @param {Package} it */
  isThere = (it) =>
    !this.wishes.isClean && isSame(this.installed.get(it.path)?.release, it.release);

  /**
   * Fetches what only the lockfile has named. Gives whether any must be chosen afresh.
   * @returns {boolean}
   */
  fetchLocked() {
    const isUsable = (/** @type {Edge} */ edge) =>
      this.#isWanted(edge) && !this.#lacking.has(edge.from);
    const required = this.resolver.root.reach(
      (edge) => this.#isWanted(edge) && edge.type !== 'optional',
    );
    for (const it of this.resolver.root.reach(isUsable).keys()) {
      if (!it.parent || it.release.link || this.isThere(it) || this.#lacking.has(it)) continue;
      try {
        // A lockfile lists every platform's binaries, which are not worth fetching.
        if (!required.has(it) && nativeCodeIn(it.manifest)) throw new Refusal('EBADPLATFORM', '');
        this.resolver.stage.fetch(it.release);
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        const isBuiltIn = builtInManifest(it.name) !== undefined;
        if (isBuiltIn || (error.code === 'ETARGET' && required.has(it) && !this.wishes.isClean)) {
          warn(
            `package-lock.json has ${it.label}, which cannot be had here, so another version is chosen`,
          );
          it.parent.children.delete(it.name);
          return true;
        }
        this.#lacking.set(it, error);
      }
    }
    return false;
  }

  /** @param {Edge} edge */
  #faultOf(edge) {
    const refusal = isMet(edge) ? undefined : this.resolver.refused.get(edge);
    if (refusal) return refusal instanceof Tolerated ? undefined : refusal;
    const to = edge.from.lookUp(edge.name);
    return to && edge.type !== 'peerOptional' ? this.#lacking.get(to) : undefined;
  }

  /** Those to install. It throws if one that is required cannot be had. */
  choose() {
    const { root } = this.resolver;
    const isRequired = (/** @type {Edge} */ edge) =>
      this.#isWanted(edge) && edge.type !== 'optional';
    /** @param {Package} it */
    const faultsOf = (it) =>
      it.edges.filter(
        (edge) => (isRequired(edge) || edge.type === 'peerOptional') && this.#faultOf(edge),
      );
    const required = root.reach((edge) => isRequired(edge) && !this.#faultOf(edge));
    const faults = [...required.keys()].flatMap(faultsOf).map((edge) => {
      const { code, message } = /** @type {NpmError} */ (this.#faultOf(edge));
      return new NpmError(code, message + whoRequires(edge, required));
    });
    if (faults.length > 0) throw combined(faults);

    /** @param {Edge} edge */
    const canBeHad = (edge) => {
      if (edge.type !== 'optional') return true;
      const needs = edge.from.lookUp(edge.name)?.reach(isRequired).keys() ?? [];
      const [fault] = [
        this.#faultOf(edge),
        ...[...needs].flatMap(faultsOf).map(this.#faultOf, this),
      ].filter(Boolean);
      if (fault?.message && !this.isThere(edge.from))
        warn(`skipping optional ${edge.name}: ${fault.message.split('\n')[0]}`);
      return !fault;
    };
    const wanted = root.reach((edge) => this.#isWanted(edge) && canBeHad(edge));
    return root.all().filter((it) => it.parent && wanted.has(it));
  }
}

/** @param {NpmError[]} faults All are named, so that one more try is enough. */
export const combined = (faults) =>
  new NpmError(
    faults[0].code,
    [...new Set(faults.map(({ message }) => message)), 'Nothing was installed.'].join('\n'),
  );

/** @type {(project: Project, stage: Stage, rules: Rules, wishes: Wishes) => Plan} */
export const plan = (project, stage, rules, wishes) => {
  const there = readInstalled(project).all().slice(1);
  const installed = new Map(there.map((it) => [it.path, it]));
  const locked = readLocked(project);
  if (wishes.isClean && !locked) {
    throw new NpmError(
      'EUSAGE',
      '`npm ci` needs a package-lock.json. Run `npm install` to make one.',
    );
  }
  const root = locked ?? readInstalled(project);
  for (const it of root.all()) {
    if (wishes.renews(it.name) || !(it.manifest.version || it.release.link))
      it.parent?.children.delete(it.name);
  }
  for (const [name, release] of wishes.added) {
    if (!isSame(root.children.get(name)?.release, release)) root.add(name, release);
  }
  const resolver = new Resolver(root, stage, rules);
  if (wishes.isClean) requireInSync(root, wishes.omitted);
  const planner = new Planner(resolver, installed, wishes);
  do resolver.complete();
  while (planner.fetchLocked());
  const wanted = planner.choose();
  return { root, wanted, installed, kept: new Set(wanted.filter(planner.isThere)) };
};
