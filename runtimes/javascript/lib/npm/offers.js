// The versions that the host has on offer, and the choice among them.

import { attempt } from '../host.js';
import { BUILT_IN_PACKAGES } from '../modules/files.js';
import { check } from '../node/fs/calls.js';
import { close, open } from '../node/fs/contents.js';
import { NpmError } from './output.js';
import { readManifest } from './project.js';
import { compareVersions, isInRange, isVersion } from './spec.js';

/** @import { OfferSpec } from './spec.js' */

/** @typedef {{file: string, shelved: boolean, withdrawn: boolean, tags: string[]}} Offer */
/** @typedef {{files: Offer[], has_index: boolean}} Offers */

/** A package that cannot be had. It fails an install unless it is optional. */
export class Refusal extends NpmError {}

const VERSIONS_SHOWN = 8;

/** @type {Map<string, Offers>} */
const known = new Map();

/** @type {(request: object, name: string) => any} */
const askAbout = (request, name) => {
  const reply = attempt(request);
  if (reply.unavailable === undefined) return check(reply, 'fetch', name);
  throw new NpmError('ENETWORK', `Cannot get ${name}: ${reply.unavailable}`);
};

/** @type {(name: string) => Offers} */
export const offersOf = (name) => {
  const offers =
    known.get(name) ?? askAbout({ find_package: { installer: 'npm', name } }, name).offers;
  known.set(name, offers);
  return offers;
};

/** @type {(name: string, version: string, file: string) => void} */
export const download = (name, version, file) => {
  const descriptor = open(file, 'wx');
  try {
    const from = { installer: 'npm', name };
    askAbout({ fetch_package: { from, file: version, descriptor } }, `${name}@${version}`);
  } finally {
    close(descriptor);
  }
};

/** @param {string} name */
export const builtInManifest = (name) => readManifest(`${BUILT_IN_PACKAGES}/${name}/package.json`);

/** @param {Offer[]} offers */
export const versionsOf = (offers) =>
  offers
    .map(({ file }) => file)
    .filter(isVersion)
    .sort(compareVersions);

/** @param {Offer[]} offers */
const best = (offers) => {
  const current = offers.filter(({ withdrawn }) => !withdrawn);
  const latest = current.find(({ tags }) => tags.includes('latest'));
  return latest?.file ?? versionsOf(current.length > 0 ? current : offers).at(-1);
};

/**
 * The shelf comes first, and there its highest release stands for `latest`.
 * @type {(spec: OfferSpec, accepts?: (version: string) => boolean) => string | undefined}
 */
export const chooseVersion = ({ kind, name, wanted }, accepts = () => true) => {
  const { files } = offersOf(name);
  const isAny = wanted === (kind === 'tag' ? 'latest' : '*');
  if (kind === 'tag' && !isAny) return files.find(({ tags }) => tags.includes(wanted))?.file;
  /** @param {Offer} offer */
  const fits = ({ file }) => isInRange(file, isAny ? '*' : wanted) && accepts(file);
  // An index can list thousands of versions, so the likely ones are tried first.
  const latest = files.filter(({ tags, withdrawn }) => tags.includes('latest') && !withdrawn);
  return (
    best(files.filter((offer) => offer.shelved && fits(offer))) ??
    best(latest.filter((offer) => (isAny ? accepts(offer.file) : fits(offer)))) ??
    best(files.filter(fits)) ??
    (isAny ? best(files.filter(({ file }) => accepts(file))) : undefined)
  );
};

/** @param {OfferSpec} spec */
export function notOnOffer({ name, wanted }) {
  const { files, has_index: hasIndex } = offersOf(name);
  const where = hasIndex ? "on this sandbox's shelf or in its index" : "on this sandbox's shelf";
  const spec = wanted === '*' || wanted === 'latest' ? name : `${name}@${wanted}`;
  const quoted = /^[\w@/.-]+$/.test(spec) ? spec : `'${spec}'`;
  const advice = `There is no network. The operator can run \`belljar packages add --npm ${quoted}\`.`;
  if (files.length === 0) return new Refusal('E404', `${name} is not ${where}.\n${advice}`);
  const versions = versionsOf(files);
  const shown = `${versions.length > VERSIONS_SHOWN ? '…, ' : ''}${versions.slice(-VERSIONS_SHOWN).join(', ')}`;
  const problem = `No version of ${name} ${where} matches ${wanted}. On offer: ${shown}.`;
  return new Refusal('ETARGET', `${problem}\n${advice}`);
}
