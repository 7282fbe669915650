// The `exports` and `imports` of a `package.json`.

import { codedError } from '../errors.js';
import { path } from '../node/path.js';
import { percentDecode } from '../node/url/percent.js';

/** @import { Package } from './packages.js' */

/**
 * @typedef {object} Request
 * @property {'require' | 'import'} condition
 * @property {string} [importer] Named in errors.
 */

/** @typedef {Request & {owner: Package, field: 'exports' | 'imports', key: string, star?: string}} Match */

const LEAVES_PACKAGE = /(?:^|[/\\])(?:\.\.?|node_modules)(?:[/\\]|$)/i;
const INVALID_TARGET = 'ERR_INVALID_PACKAGE_TARGET';

/** @param {Request} request */
const origin = ({ importer }) => (importer ? ` imported from ${importer}` : '');

/** @type {(target: unknown, match: Match) => Error} */
const invalidTarget = (target, match) => {
  const { field, key, owner } = match;
  const shown = JSON.stringify(target);
  const what =
    key === '.' ? `main target ${shown} defined` : `target ${shown} defined for '${key}'`;
  const lacksDot = field === 'exports' && typeof target === 'string' && !target.startsWith('./');
  const advice = lacksDot ? '; targets must start with "./"' : '';
  const message = `Invalid "${field}" ${what} in the package config ${owner.file}`;
  return codedError(Error, INVALID_TARGET, message + origin(match) + advice);
};

/** @type {(target: string, match: Match) => string} */
const expand = (target, match) => {
  const { field, key, owner, star } = match;
  const filled = star === undefined ? target : target.split('*').join(star);
  if (field === 'imports' && !/^(?:\.{0,2}\/|[a-z][a-z\d+.-]*:)/i.test(target)) return filled;
  if (!target.startsWith('./') || LEAVES_PACKAGE.test(percentDecode(target.slice(2)))) {
    throw invalidTarget(target, match);
  }
  if (star && LEAVES_PACKAGE.test(percentDecode(star))) {
    const reason = `is not a valid match in pattern "${key}" for the "${field}" resolution of`;
    const message = `Invalid module "${key.replace('*', star)}" request ${reason} ${owner.file}`;
    throw codedError(TypeError, 'ERR_INVALID_MODULE_SPECIFIER', message + origin(match));
  }
  return path.join(owner.folder, percentDecode(filled));
};

/**
 * Null when the package withholds the path, and undefined when no condition applies.
 * @type {(target: unknown, match: Match) => string | null | undefined}
 */
const choose = (target, match) => {
  if (typeof target === 'string') return expand(target, match);
  if (target === null) return null;
  if (typeof target !== 'object') throw invalidTarget(target, match);
  if (Array.isArray(target)) return firstUsable(target, match);
  for (const [condition, inner] of Object.entries(target)) {
    if (!['default', 'node', 'module-sync', match.condition].includes(condition)) continue;
    const chosen = choose(inner, match);
    if (chosen !== undefined) return chosen;
  }
  return undefined;
};

/** @type {(targets: unknown[], match: Match) => string | null | undefined} */
const firstUsable = (targets, match) => {
  let fault = targets.length === 0 ? null : undefined;
  for (const target of targets) {
    try {
      const chosen = choose(target, match);
      if (chosen) return chosen;
      if (chosen === null) fault = null;
    } catch (/** @type {any} */ error) {
      if (error.code !== INVALID_TARGET) throw error;
      fault = error;
    }
  }
  if (fault) throw fault;
  return fault;
};

/** @type {(map: Record<string, unknown>, name: string, match: Omit<Match, 'key'>) => string | null | undefined} */
const lookUp = (map, name, match) => {
  if (Object.hasOwn(map, name) && !/\*|\/$/.test(name)) {
    return choose(map[name], { ...match, key: name });
  }
  const [key] = Object.keys(map)
    .filter((pattern) => {
      const parts = pattern.split('*');
      const fits = parts.length === 2 && name.length >= pattern.length;
      return fits && name.startsWith(parts[0]) && name.endsWith(parts[1]);
    })
    .sort((a, b) => b.indexOf('*') - a.indexOf('*') || b.length - a.length);
  if (!key) return undefined;
  const start = key.indexOf('*');
  const star = name.slice(start, start + name.length - key.length + 1);
  return choose(map[key], { ...match, key, star });
};

/**
 * An absolute path, which may not exist.
 * @type {(owner: Package, subpath: string, request: Request) => string}
 */
export const resolveExports = (owner, subpath, request) => {
  const keys = typeof owner.exports === 'object' ? Object.keys(owner.exports) : [];
  const subpaths = keys.filter((key) => key.startsWith('.'));
  if (subpaths.length > 0 && subpaths.length < keys.length) {
    const message = `Invalid package config ${owner.file}. "exports" mixes subpaths with conditions`;
    throw codedError(Error, 'ERR_INVALID_PACKAGE_CONFIG', message);
  }
  const map = subpaths.length > 0 ? owner.exports : { '.': owner.exports };
  const file = lookUp(map, subpath, { ...request, owner, field: 'exports' });
  if (file) return file;
  const problem =
    subpath === '.'
      ? 'No "exports" main defined'
      : `Package subpath '${subpath}' is not defined by "exports"`;
  const message = `${problem} in ${owner.file}${origin(request)}`;
  throw codedError(Error, 'ERR_PACKAGE_PATH_NOT_EXPORTED', message);
};

/**
 * An absolute path, or the specifier of another package.
 * @type {(owner: Package | undefined, name: string, request: Request) => string}
 */
export const resolveImports = (owner, name, request) => {
  const target =
    owner?.imports && lookUp(owner.imports, name, { ...request, owner, field: 'imports' });
  if (target) return target;
  const where = owner ? ` in package ${owner.file}` : '';
  const message = `Package import specifier "${name}" is not defined${where}${origin(request)}`;
  throw codedError(TypeError, 'ERR_PACKAGE_IMPORT_NOT_DEFINED', message);
};
