// A tree of packages, as `node_modules` folders hold them, and what each asks of the others.

import { checkedName, isInRange, parseSpec } from './spec.js';

/** @import { Manifest, Project } from './project.js' */
/** @import { Spec } from './spec.js' */
/** @import { Release } from './stage.js' */

/** @typedef {'prod' | 'dev' | 'optional' | 'peer' | 'peerOptional'} EdgeType */
/** @typedef {{from: Package, name: string, text: string, spec: Spec, type: EdgeType}} Edge */

/** Where a name is in several, the last counts. */
export const FIELDS = /** @type {const} */ ({
  peer: 'peerDependencies',
  prod: 'dependencies',
  optional: 'optionalDependencies',
  dev: 'devDependencies',
});

/** @param {Edge} edge */
export const isPeer = ({ type, from }) => type.startsWith('peer') && from.parent !== undefined;

/** @param {Manifest} manifest */
export function bundledNames(manifest) {
  const bundled = manifest.bundleDependencies ?? manifest.bundledDependencies;
  if (bundled === true) return Object.keys(manifest.dependencies ?? {});
  return Array.isArray(bundled) ? bundled : [];
}

export class Package {
  /** @type {Map<string, Package>} */
  children = new Map();
  /** @type {Edge[] | undefined} */
  #edges;

  /**
   * @param {Project} project
   * @param {string} name That it is required by, which for an alias is not its own.
   * @param {Release} release
   * @param {Package} [parent]
   */
  constructor(project, name, release, parent) {
    this.project = project;
    this.name = name;
    // A workspace's manifest may have been changed, and not yet saved.
    const workspace = release.link && project.workspaces.find((it) => it.folder === release.link);
    /** @type {Release} */
    this.release = workspace ? { ...release, manifest: workspace.manifest } : release;
    this.parent = parent;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    /** @type {string} */
    this.path = parent ? `${parent.folder}/node_modules/${checkedName(name)}` : project.folder;
    /** @type {string} Where its files are. */
    this.folder = release.link ?? this.path;
  }

  /** @param {Project} project */
  static root(project) {
    return new Package(project, '', { manifest: project.manifest });
  }

  /** @type {(name: string, release: Release) => Package} */
  add(name, release) {
    const child = new Package(this.project, name, release, this);
    this.children.set(name, child);
    return child;
  }

  get manifest() {
    return this.release.manifest;
  }

  get label() {
    if (this.parent) return `${this.manifest.name ?? this.name}@${this.manifest.version ?? ''}`;
    return this.manifest.name ?? 'the project';
  }

  /** A linked folder outside the project looks after its own dependencies. */
  get isManaged() {
    return !this.release.link || this.release.link.startsWith(`${this.project.folder}/`);
  }

  /** @returns {Edge[]} */
  get edges() {
    return (this.#edges ??= this.isManaged ? this.#readEdges() : []);
  }

  #readEdges() {
    const { manifest, folder, parent } = this;
    const isOwn = !parent || this.release.link;
    /** @type {Map<string, [EdgeType, string]>} */
    const asked = new Map();
    for (const [type, field] of /** @type {[EdgeType, string][]} */ (Object.entries(FIELDS))) {
      for (const [name, text] of Object.entries(
        (type !== 'dev' || isOwn ? manifest[field] : {}) ?? {},
      )) {
        const isOptional = type === 'peer' && manifest.peerDependenciesMeta?.[name]?.optional;
        asked.set(name, [isOptional ? 'peerOptional' : type, text]);
      }
    }
    if (!isOwn) for (const name of bundledNames(manifest)) asked.delete(name);
    for (const member of parent ? [] : this.project.workspaces) {
      asked.set(member.name, ['prod', `file:${member.folder}`]);
    }
    return [...asked]
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([name, [type, given]]) => {
        const override = parent && this.#override(name);
        const text = override ?? given;
        const spec = parseSpec(checkedName(name), text, override ? this.project.folder : folder);
        return { from: this, name, text, spec, type };
      });
  }

  /** @type {(name: string) => string | undefined} */
  #override(name) {
    const { manifest } = this.project;
    const text = manifest.overrides?.[name];
    if (typeof text !== 'string') return undefined;
    return text.startsWith('$')
      ? { ...manifest.dependencies, ...manifest.devDependencies }[text.slice(1)]
      : text;
  }

  /**
   * What `require(name)` finds from here.
   * @type {(name: string) => Package | undefined}
   */
  lookUp(name) {
    return this.children.get(name) ?? this.parent?.lookUp(name);
  }

  /**
   * Itself and all below it, each before its children.
   * @returns {Package[]}
   */
  all() {
    /** @type {Package[]} */
    const found = [this];
    for (const { children } of found) found.push(...children.values());
    return found;
  }

  /**
   * Those that are reached from here by some of the edges, each with the edge that first led to it.
   * @param {(edge: Edge) => boolean} follows
   */
  reach(follows) {
    /** @type {Map<Package, Edge | undefined>} */
    const reached = new Map([[this, undefined]]);
    for (const from of reached.keys()) {
      for (const edge of from.edges) {
        const to = follows(edge) ? from.lookUp(edge.name) : undefined;
        if (to && !reached.has(to)) reached.set(to, edge);
      }
    }
    return reached;
  }
}

/** @type {(release: Release, spec: Spec) => boolean} */
export const satisfies = (release, spec) => {
  if (spec.kind === 'remote') return !release.link;
  if ('path' in spec) return spec.path === (release.link ?? release.tarball);
  const { name = spec.name, version } = release.manifest;
  if (name !== spec.name && spec.kind === 'range' && !release.link && !release.tarball)
    return false;
  return spec.kind === 'tag' || spec.wanted === '*' || isInRange(version, spec.wanted);
};

/**
 * A built-in package that stands in for another version is let be.
 * @param {Edge} edge
 */
export function isMet({ from, name, spec, type }) {
  const found = from.lookUp(name)?.release;
  if (!found) return type === 'peerOptional';
  return satisfies(found, spec) || Boolean(found.standsIn);
}
