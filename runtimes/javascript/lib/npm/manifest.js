// `npm init`, `pkg` and `version`, which write `package.json`.

import { isFile } from '../modules/files.js';
import { currentDirectory } from '../node/fs/calls.js';
import { writeFile } from '../node/fs/contents.js';
import { path } from '../node/path.js';
import { process } from '../node/process.js';
import { answer, asJson, NpmError, say } from './output.js';
import { jsonFor, Project, readManifest } from './project.js';
import { NPM_VERSION, runOwnScripts } from './scripts.js';
import { semver } from './spec.js';

/** @import { Options } from './options.js' */
/** @import { Manifest } from './project.js' */

/** @param {string} field Such as `scripts.test` or `files[0]`. */
const keysOf = (field) =>
  [...field.matchAll(/\[([^\]]*)\]|[^.[\]]+/g)].map(([key, inner]) => inner ?? key);

/** @type {(manifest: Manifest, field: string) => any} */
export const fieldOf = (manifest, field) =>
  keysOf(field).reduce((value, key) => value?.[key], manifest);

/**
 * The object that has the field, made if need be, and the field's key in it.
 * @type {(manifest: Manifest, field: string) => [any, string]}
 */
const placeOf = (manifest, field) => {
  const keys = keysOf(field);
  const make = (/** @type {string} */ next) => (/^\d*$/.test(next) ? [] : {});
  const holder = keys
    .slice(0, -1)
    .reduce((value, key, at) => (value[key] ??= make(keys[at + 1])), manifest);
  if (typeof holder !== 'object') throw new NpmError('EUSAGE', `${field} is not within an object`);
  return [holder, keys.at(-1) || String(holder.length)];
};

/** @type {(options: Options, operands: string[]) => void} */
export const init = (options, [initializer]) => {
  if (initializer) {
    throw new NpmError(
      'ENOTSUP',
      `Initializers are not available in this sandbox. Try \`npx create-${initializer}\`, or \`npm init -y\``,
    );
  }
  const { folder, file, manifest } = new Project(
    path.resolve(options.value('prefix') ?? currentDirectory()),
  );
  const defaults = {
    name: path
      .basename(folder)
      .toLowerCase()
      .replace(/^[._]+/, '')
      .replace(/\s+/g, '-'),
    version: '1.0.0',
    main: 'index.js',
    scripts: { test: 'echo "Error: no test specified" && exit 1' },
    keywords: [],
    author: '',
    license: 'ISC',
    description: '',
  };
  const text = jsonFor(file, isFile(file) ? { ...manifest, ...defaults, ...manifest } : defaults);
  writeFile(file, text);
  say(`Wrote to ${file}:\n\n${text}\n\n`);
};

/** @type {(options: Options, operands: string[]) => void} */
export const pkg = (options, [action, ...fields]) => {
  const project = Project.find(options);
  project.requireManifest();
  const { file, manifest } = project;
  if (action === 'get') {
    const values = fields.map((field) => [field, fieldOf(manifest, field)]);
    const several = fields.length > 0 ? Object.fromEntries(values) : manifest;
    return answer(asJson(fields.length === 1 ? (values[0][1] ?? {}) : several));
  }
  const isUsable = action === 'set' ? fields.every((it) => /.=/.test(it)) : action === 'delete';
  if (!isUsable || fields.length === 0) {
    throw new NpmError(
      'EUSAGE',
      'Use npm pkg get [FIELD...], set FIELD=VALUE... or delete FIELD...',
    );
  }
  for (const [field, value] of fields.map((it) => it.split(/=(.*)/s))) {
    if (action === 'delete' && fieldOf(manifest, field) === undefined) continue;
    const [holder, key] = placeOf(manifest, field);
    if (action === 'set') holder[key] = options.isOn('json') ? JSON.parse(value) : value;
    else if (Array.isArray(holder)) holder.splice(Number(key), 1);
    else delete holder[key];
  }
  writeFile(file, jsonFor(file, manifest));
};

/** @type {(options: Options, operands: string[]) => number | void} */
export const version = (options, [wanted]) => {
  const project = Project.find(options);
  const { file, lockfile, manifest } = project;
  if (wanted === undefined) {
    const own = manifest.version && { [project.name]: manifest.version };
    return answer(asJson({ ...own, npm: NPM_VERSION, ...process.versions }));
  }
  project.requireManifest();
  const next =
    semver('functions/clean')(wanted) ??
    semver('functions/inc')(manifest.version ?? '0.0.0', wanted, options.value('preid'));
  if (!next) throw new NpmError('', `Invalid version: ${wanted}`);
  if (next === manifest.version && !options.isOn('allow-same-version'))
    throw new NpmError('', 'Version not changed');
  const status = runOwnScripts(project, ['preversion'], options);
  if (status !== 0) return status;
  manifest.version = next;
  writeFile(file, jsonFor(file, manifest));
  const lock = readManifest(lockfile);
  if (lock) {
    for (const entry of [lock, lock.packages?.[''] ?? {}]) entry.version = next;
    writeFile(lockfile, jsonFor(lockfile, lock));
  }
  return runOwnScripts(project, ['version', 'postversion'], options) || answer(`v${next}`);
};
