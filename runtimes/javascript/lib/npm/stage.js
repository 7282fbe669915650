// Gets packages ready in a scratch folder, so that nothing is touched until all are at hand.

import { loadBuiltin } from '../modules/builtins.js';
import { BUILT_IN_PACKAGES, isFile, isFolder } from '../modules/files.js';
import { realPath } from '../node/fs/calls.js';
import { readFile } from '../node/fs/contents.js';
import { mkdtemp, rm } from '../node/fs/tree.js';
import { nativeCodeIn } from './native-code.js';
import { builtInManifest, chooseVersion, download, notOnOffer, Refusal } from './offers.js';
import { NpmError, warn } from './output.js';
import { readManifest } from './project.js';
import { isInRange } from './spec.js';
import { unpack } from './tarball.js';

/** @import { Manifest } from './project.js' */
/** @import { OfferSpec, Spec } from './spec.js' */

/**
 * A version of a package, and where it comes from: a folder, a local tarball, or else the host.
 * @typedef {object} Release
 * @property {Manifest} manifest
 * @property {string} [link] The folder that it is a link to.
 * @property {string} [tarball]
 * @property {string} [integrity]
 * @property {Manifest} [entry] What the lockfile has for it.
 * @property {boolean} [standsIn] It is built in, and is not the version that was asked for.
 */

/** @typedef {Release & {archive: string, unpacked?: string}} Staged */

/** The real ones need native code or V8, so these stand for any version. */
const ALWAYS_BUILT_IN = ['tsx', 'ts-node'];

/** @type {typeof chooseVersion} */
const offeredVersion = (spec, accepts) =>
  ALWAYS_BUILT_IN.includes(spec.name) ? undefined : chooseVersion(spec, accepts);

/** @param {Release} release */
export const isBuiltIn = ({ link }) => link?.startsWith(`${BUILT_IN_PACKAGES}/`) ?? false;

/** @type {(file: string, algorithm: string) => string} */
const integrityOf = (file, algorithm) =>
  `${algorithm}-${loadBuiltin('crypto').createHash(algorithm).update(readFile(file)).digest('base64')}`;

/** @param {string} address */
function outOfReach(address) {
  const advice = 'Ask for a version, or upload a tarball and install that.';
  return new Refusal('ENOTSUP', `Cannot fetch ${address}: there is no network or git. ${advice}`);
}

export class Stage {
  #folder = String(mkdtemp('/tmp/.npm-'));
  #count = 0;
  /** @type {Map<string, Staged>} */
  #staged = new Map();

  /** A path that nothing has. */
  spare() {
    return `${this.#folder}/${++this.#count}`;
  }

  remove() {
    rm(this.#folder, { recursive: true });
  }

  /**
   * @param {Spec} spec
   * @param {(version: string) => boolean} [accepts] What others ask of the same package.
   * @returns {Release}
   */
  find(spec, accepts) {
    if (spec.kind === 'remote') throw outOfReach(spec.address);
    if (!('path' in spec)) return this.#findNamed(spec, accepts);
    if (spec.kind === 'tarball') return this.#fromTarball(spec.path);
    const manifest = isFolder(spec.path) ? readManifest(`${spec.path}/package.json`) : undefined;
    if (!manifest) throw new Refusal('ENOENT', `There is no ${spec.path}/package.json.`);
    return { manifest, link: realPath(spec.path, 'realpath') };
  }

  /** @type {(spec: OfferSpec, accepts?: (version: string) => boolean) => Release} */
  #findNamed(spec, accepts) {
    const { kind, name, wanted } = spec;
    const manifest = builtInManifest(name);
    const builtIn = manifest && { manifest, link: `${BUILT_IN_PACKAGES}/${name}` };
    if (builtIn && (kind === 'tag' ? wanted === 'latest' : isInRange(manifest.version, wanted))) {
      return builtIn;
    }
    try {
      const version = offeredVersion(spec, accepts);
      if (version === undefined) throw notOnOffer(spec);
      return this.#fromHost(name, version);
    } catch (error) {
      if (!builtIn || !(error instanceof Refusal)) throw error;
      warn(`${name}@${wanted} cannot be had here, so the built-in ${manifest.version} stands in`);
      return { ...builtIn, standsIn: true };
    }
  }

  /** @type {(name: string, version: string) => Staged} */
  #fromHost(name, version) {
    const label = `${name}@${version}`;
    const known = this.#staged.get(label);
    if (known) return known;
    const archive = this.spare();
    download(name, version, archive);
    const staged = this.#open(archive, label);
    Object.assign(staged.manifest, { name, version });
    return staged;
  }

  /** @param {string} file */
  #fromTarball(file) {
    if (!isFile(file)) throw new Refusal('ENOENT', `There is no ${file}.`);
    return this.#staged.get(file) ?? Object.assign(this.#open(file, file), { tarball: file });
  }

  /** @type {(archive: string, label: string) => Staged} */
  #open(archive, label) {
    const unpacked = this.spare();
    const { files, binaries } = unpack(archive, unpacked, label);
    const manifest = readManifest(`${unpacked}/package.json`);
    if (!manifest) throw new NpmError('ENOENT', `The tarball of ${label} has no package.json`);
    const evidence = nativeCodeIn(manifest, files, binaries);
    if (evidence) {
      const advice = `Use a package that is all JavaScript: the operator can shelve one with \`belljar packages add --npm NAME\`.`;
      const problem = `${label} has native code, which this sandbox cannot run: ${evidence}.`;
      throw new Refusal('EBADPLATFORM', `${problem}\n${advice}`);
    }
    if (files.some((file) => file.endsWith('.wasm'))) {
      warn(`${label} has WebAssembly files, and any part of it that loads them will fail here`);
    }
    const staged = { manifest, archive, unpacked, integrity: integrityOf(archive, 'sha512') };
    this.#staged.set(label, staged);
    return staged;
  }

  /**
   * Fetches what a lockfile names, and holds it to the lockfile's hash.
   * @param {Release} release
   */
  fetch({ manifest: { name, version }, tarball, integrity, entry }) {
    if (entry?.resolved?.startsWith('git')) throw outOfReach(entry.resolved);
    const spec = /** @type {const} */ ({ kind: 'range', name, wanted: version });
    const isAtHand = tarball || this.#staged.has(`${name}@${version}`);
    if (!isAtHand && offeredVersion(spec) === undefined) throw notOnOffer(spec);
    const staged = tarball ? this.#fromTarball(tarball) : this.#fromHost(name, version);
    const hashes = integrity?.split(/\s+/) ?? [];
    const matches = (/** @type {string} */ hash) =>
      hash === staged.integrity || hash === integrityOf(staged.archive, hash.split('-')[0]);
    if (hashes.length === 0 || hashes.some(matches)) return staged;
    const problem = `The tarball of ${name}@${version} is not the one that package-lock.json names`;
    throw new NpmError('EINTEGRITY', `${problem}: wanted ${integrity} but got ${staged.integrity}`);
  }

  /**
   * A folder of the release's files, for the caller to move.
   * @param {Release} release
   */
  take(release) {
    const staged = this.fetch(release);
    const folder = staged.unpacked ?? this.spare();
    if (!staged.unpacked) unpack(staged.archive, folder, release.manifest.name);
    staged.unpacked = undefined;
    return folder;
  }
}
