// What a dependency asks for: a range, a tag, an alias, a folder or a tarball.

import { loadVendored } from '../modules/vendored.js';
import { path } from '../node/path.js';
import { process } from '../node/process.js';
import { NpmError } from './output.js';

/**
 * @typedef {{kind: 'range' | 'tag', name: string, wanted: string}} OfferSpec
 * @typedef {{kind: 'folder' | 'tarball', path: string}} LocalSpec
 * @typedef {OfferSpec | LocalSpec | {kind: 'remote', address: string}} Spec
 */

const NAME = /^(?:@[\w~-][\w.~-]*\/)?[\w~-][\w.~-]*$/;
const TARBALL = /\.(?:tgz|tar\.gz|tar)$/;
const LOCAL = /^(?:file:|\.{1,2}(?:\/|$)|~?\/)/;
const LOOSE = { loose: true };

/** @type {(name: string) => any} */
export const semver = (name) => loadVendored(`semver/${name}`);

/** @type {(version: string, range: string) => boolean} */
export const isInRange = (version, range) => semver('functions/satisfies')(version, range, LOOSE);

/** @type {(a: string, b: string) => number} */
export const compareVersions = (a, b) => semver('functions/compare')(a, b, LOOSE);

/** @param {unknown} version */
export const isVersion = (version) => semver('functions/valid')(version, LOOSE) !== null;

/** @param {string} name */
export const isName = (name) => NAME.test(name);

/**
 * A name becomes a path, so no other may pass.
 * @param {unknown} name
 */
export function checkedName(name) {
  if (typeof name === 'string' && isName(name)) return name;
  throw new NpmError('EINVALIDPACKAGENAME', `Invalid package name ${JSON.stringify(name)}`);
}

/**
 * Splits an operand such as `name@range`. A folder or a tarball has no name until it is read.
 * @type {(operand: string) => [name: string | undefined, text: string]}
 */
export const splitOperand = (operand) => {
  const [, name, text = ''] = /^(@?[^@]*)(?:@(.*))?$/s.exec(operand) ?? [];
  const isNamed = !TARBALL.test(name) && !/^[^@].*[/:]|^[./~]/.test(name);
  return isNamed ? [checkedName(name), text] : [undefined, operand];
};

/** @type {(name: string, text: unknown, folder: string) => Spec} */
export const parseSpec = (name, text, folder) => {
  if (typeof text !== 'string') {
    throw new NpmError('EINVALIDTAGNAME', `The dependency on ${name} must be a string`);
  }
  if (text.startsWith('npm:')) {
    const [real, wanted] = splitOperand(text.slice('npm:'.length));
    return parseSpec(checkedName(real), wanted, folder);
  }
  if (LOCAL.test(text) || (TARBALL.test(text) && !text.includes(':'))) {
    const given = text.replace(/^file:(?:\/\/)?/, '').replace(/^~(?=\/)/, process.env.HOME);
    return { kind: TARBALL.test(text) ? 'tarball' : 'folder', path: path.resolve(folder, given) };
  }
  if (/[:/]/.test(text)) return { kind: 'remote', address: text };
  const wanted = text.trim() || '*';
  if (semver('ranges/valid')(wanted, LOOSE) !== null) return { kind: 'range', name, wanted };
  if (/^[\w.~-]+$/.test(wanted)) return { kind: 'tag', name, wanted };
  throw new NpmError('EINVALIDTAGNAME', `Invalid range or tag "${text}" of package "${name}"`);
};
