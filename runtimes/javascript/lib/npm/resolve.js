// Completes a tree: each unmet dependency is chosen, and placed as high as it can go.

import { Refusal } from './offers.js';
import { NpmError, warn } from './output.js';
import { isInRange } from './spec.js';
import { isMet, isPeer, Package, satisfies } from './tree.js';

/** @import { Release, Stage } from './stage.js' */
/** @import { Edge } from './tree.js' */

/**
 * @typedef {object} Rules
 * @property {boolean} ignoresPeers `--legacy-peer-deps`
 * @property {boolean} forces `--force`
 */

const MAX_DEPTH = 32;

/** @param {Edge} edge */
const describe = ({ name, text, from, type }) =>
  `${type.startsWith('peer') ? 'peer ' : ''}${name}@"${text}" from ${from.label}`;

/**
 * npm's order, which decides whose version of a package is hoisted.
 * @type {(a: Package, b: Package) => boolean}
 */
const comesBefore = (a, b) => (a.depth === b.depth ? a.path < b.path : a.depth < b.depth);

export class Resolver {
  /** @type {Map<Edge, NpmError>} The dependencies that could not be met. */
  refused = new Map();

  /**
   * @param {Package} root
   * @param {Stage} stage
   * @param {Rules} rules
   */
  constructor(root, stage, rules) {
    this.root = root;
    this.stage = stage;
    this.rules = rules;
  }

  /** @param {Edge} edge */
  counts = (edge) => !(this.rules.ignoresPeers && edge.type.startsWith('peer'));

  /** An optional peer keeps nothing installed. */
  keeps = (/** @type {Edge} */ edge) => this.counts(edge) && edge.type !== 'peerOptional';

  complete() {
    // Replacing a package can unsettle others, so it goes round until nothing changes.
    for (let round = 0, changed = true; changed; round++) {
      if (round > MAX_DEPTH) throw new NpmError('ERESOLVE', 'The dependencies never settle');
      changed = false;
      const [queue, seen] = [[this.root], new Set()];
      for (let from; (from = queue.pop());) {
        changed = this.#meet(from, from.edges) || changed;
        for (const edge of from.edges.filter(this.keeps)) {
          const to = from.lookUp(edge.name);
          if (!to || seen.has(to)) continue;
          seen.add(to);
          queue.splice(queue.findLastIndex((it) => !comesBefore(it, to)) + 1, 0, to);
        }
      }
      this.prune();
    }
  }

  prune() {
    const needed = this.root.reach(this.keeps);
    for (const it of this.root.all()) if (!needed.has(it)) it.parent?.children.delete(it.name);
  }

  /** @param {Package} it */
  #isInTree(it) {
    for (; it.parent; it = it.parent) if (it.parent.children.get(it.name) !== it) return false;
    return true;
  }

  /**
   * Gives whether anything was placed.
   * @type {(from: Package, edges: Edge[]) => boolean}
   */
  #meet(from, edges) {
    const placed = [];
    for (const edge of edges) {
      if (!this.#isInTree(from)) break;
      if (!this.counts(edge) || this.refused.has(edge) || isMet(edge)) continue;
      try {
        placed.push(this.#place(edge));
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        this.refused.set(edge, error);
      }
    }
    // Peers follow at once, before something else takes their place.
    for (const added of placed) this.#meet(added, added.edges.filter(isPeer));
    return placed.length > 0;
  }

  /**
   * The met edges that would find a package of this name in `holder`.
   * @type {(holder: Package, name: string) => Edge[]}
   */
  #dependents(holder, name) {
    const seen = holder.lookUp(name);
    if (!seen) return holder.edges.filter((edge) => edge.name === name && this.counts(edge));
    return holder
      .all()
      .flatMap((it) => it.edges.filter((edge) => edge.name === name && it.lookUp(name) === seen))
      .filter((edge) => this.counts(edge) && (edge.from === holder || isMet(edge)));
  }

  /** @type {(holder: Package, name: string, release: Release) => boolean} */
  #fits(holder, name, release) {
    const existing = holder.children.get(name)?.release;
    const isOlder =
      existing && isInRange(release.manifest.version, `<=${existing.manifest.version}`);
    if (isOlder || existing?.link) return false;
    if (!this.#dependents(holder, name).every(({ spec }) => satisfies(release, spec))) return false;
    const peers = new Package(holder.project, name, release, holder).edges.filter(isPeer);
    return peers.filter(this.counts).every((peer) => {
      const seen = holder.lookUp(peer.name)?.release;
      return !seen || satisfies(seen, peer.spec);
    });
  }

  /** @param {Edge} edge */
  #place(edge) {
    const { from, name, spec } = edge;
    const lowest = isPeer(edge) ? (from.parent ?? from) : from;
    const release = isPeer(edge) ? this.#choosePeer(edge, lowest) : this.stage.find(spec);
    let holder = lowest;
    // A global package keeps its dependencies to itself.
    const highest = this.root.project.isGlobal && from.parent ? 1 : 0;
    if (!lowest.children.has(name)) {
      for (let above = lowest.parent; above && above.depth >= highest; above = above.parent) {
        const fits = this.#fits(above, name, release);
        if (fits) holder = above;
        if (above.children.has(name) || (!fits && above.edges.some((it) => it.name === name)))
          break;
      }
    }
    if (holder.depth < highest) holder = from;
    if (holder.depth >= MAX_DEPTH) {
      throw new NpmError('ELOOP', `${describe(edge)} would nest in itself without end`);
    }
    return holder.add(name, release);
  }

  /**
   * A peer is shared with its neighbours, so its version must suit them too.
   * @type {(edge: Edge, holder: Package) => Release}
   */
  #choosePeer(edge, holder) {
    const others = this.#dependents(holder, edge.name).filter(
      (other) =>
        other !== edge &&
        (other.from === holder || (isPeer(other) && other.from.parent === holder)),
    );
    const suits = (/** @type {Release} */ release) =>
      others.every(({ spec }) => satisfies(release, spec));
    if (others.length === 0) return this.stage.find(edge.spec);
    try {
      const accepts = (/** @type {string} */ version) => suits({ manifest: { version } });
      const release = this.stage.find(edge.spec, accepts);
      if (suits(release)) return release;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
    }
    const found = holder.lookUp(edge.name)?.label;
    const lines = [edge, ...others].map((it) => `  ${describe(it)}`).join('\n');
    const problem = `No version of ${edge.name} on offer suits all of these${found ? `, and ${found} does not` : ''}:\n${lines}`;
    // As under npm, only a conflict among the project's own choices is fatal.
    if (holder.parent || this.rules.forces) {
      warn(`ERESOLVE overriding peer dependency\n${problem}`);
      throw new Tolerated('ERESOLVE', problem);
    }
    const advice = 'Mend the conflict, or retry with --force or --legacy-peer-deps to accept it.';
    throw new Refusal('ERESOLVE', `${problem}\n${advice}`);
  }
}

/** A conflict between peers that does not fail the install. */
export class Tolerated extends Refusal {}
