// `npm pack`.

import { loadBuiltin } from '../modules/builtins.js';
import { isFile, readText } from '../modules/files.js';
import { readFile, writeFile } from '../node/fs/contents.js';
import { lstat } from '../node/fs/stats.js';
import { readdir } from '../node/fs/tree.js';
import { path } from '../node/path.js';
import { answer, NpmError, notice } from './output.js';
import { commandsOf, Project } from './project.js';
import { runOwnScripts } from './scripts.js';
import { archive } from './tarball.js';
import { bundledNames } from './tree.js';

/** @import { Options } from './options.js' */

/** @typedef {{pattern: RegExp, isNegated: boolean}} Rule */

const NEVER =
  /(?:^|\/)(?:\.git|\.npmrc|\.DS_Store|\.(?:git|npm)ignore|[^/]*\.orig)\/?$|^(?:node_modules\/|package-lock\.json|yarn\.lock|pnpm-lock\.yaml)$/;
const ALWAYS = /^(?:package\.json|(?:readme|licen[cs]e|copying)(?:\.[^/]*)?)$/i;

/** @type {Record<string, string | undefined>} */
const WILDCARDS = {
  '**/': '(?:.*/)?',
  '**': '.*',
  '*': '[^/]*',
  '?': '[^/]',
  '{': '(?:',
  '}': ')',
};

/** @param {string} text */
const literal = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');

/**
 * A line as in `.gitignore`. It matches a path, which for a folder ends with `/`, and all below it.
 * @type {(line: string, folder: string, isAnchored?: boolean) => Rule}
 */
const ruleOf = (line, folder, isAnchored = false) => {
  const glob = line.replace(/^!/, '');
  const translate = (/** @type {string} */ part) =>
    WILDCARDS[part] ?? (part[0] === '[' ? part : literal(part));
  const body = glob
    .replace(/^\.?\//, '')
    .replace(/\*\*\/?|\[[^\]]+\]|,(?=[^{]*\})|[^]/g, (part, at, all) =>
      part === ',' && all.lastIndexOf('{', at) > all.lastIndexOf('}', at) ? '|' : translate(part),
    );
  const above = isAnchored || /\/./.test(glob) ? '' : '(?:.*/)?';
  const end = glob.endsWith('/') ? '' : '(?:/|$)';
  return {
    pattern: new RegExp(`^${literal(folder)}${above}${body}${end}`),
    isNegated: glob !== line,
  };
};

/** @type {(rules: Rule[], name: string) => boolean} */
const matches = (rules, name) =>
  rules.findLast(({ pattern }) => pattern.test(name))?.isNegated === false;

/** @param {Project} project */
function packedFiles({ folder, manifest }) {
  const listed = manifest.files?.map((/** @type {string} */ line) => ruleOf(line, '', true));
  const needed = [
    path.normalize(manifest.main ?? '.'),
    ...commandsOf(manifest).map(([, file]) => file),
  ];
  /** @type {(inner: string, inherited: Rule[]) => string[]} */
  const walk = (inner, inherited) => {
    const own =
      listed && !inner
        ? undefined
        : ['.npmignore', '.gitignore'].map((it) => `${folder}/${inner}${it}`).find(isFile);
    const lines = (own ? readText(own).split('\n') : []).map((line) => line.trim());
    const ignored = [
      ...inherited,
      ...lines.filter((line) => /^[^#]/.test(line)).map((line) => ruleOf(line, inner)),
    ];
    return readdir(`${folder}/${inner}`).flatMap((entry) => {
      const stats = lstat(`${folder}/${inner}${entry}`);
      const name = `${inner}${entry}${stats?.isDirectory() ? '/' : ''}`;
      if (NEVER.test(name)) return [];
      if (stats?.isDirectory()) return walk(name, ignored);
      const isChosen = (!listed || matches(listed, name)) && !matches(ignored, name);
      return stats?.isFile() && (isChosen || ALWAYS.test(name) || needed.includes(name))
        ? [name]
        : [];
    });
  };
  return walk('', []);
}

/** @type {(options: Options, operands: string[]) => number} */
export const pack = (options, [given]) => {
  const project = given ? new Project(path.resolve(given)) : Project.find(options);
  project.requireManifest();
  const { folder, manifest } = project;
  const { name, version } = manifest;
  if (!name || !version) throw new NpmError('', 'Invalid package, must have name and version');
  if (bundledNames(manifest).length > 0) {
    throw new NpmError('ENOTSUP', 'Packing bundleDependencies is not available in this sandbox');
  }
  const status = runOwnScripts(project, ['prepack', 'prepare'], options);
  if (status !== 0) return status;
  const files = packedFiles(project);
  const entries = files.map((file) => ({
    name: `package/${file}`,
    isExecutable: ((lstat(`${folder}/${file}`)?.mode ?? 0) & 0o100) !== 0,
    contents: /** @type {Uint8Array} */ (readFile(`${folder}/${file}`)),
  }));
  const filename = `${name.replace('@', '').replace('/', '-')}-${version}.tgz`;
  const target = path.resolve(options.value('pack-destination') ?? '.', filename);
  if (!options.isOn('dry-run')) writeFile(target, loadBuiltin('zlib').gzipSync(archive(entries)));
  notice(
    [
      'Tarball Contents',
      ...entries.map((it, index) => `${it.contents.length}B ${files[index]}`),
    ].join('\n'),
  );
  const described = {
    id: `${name}@${version}`,
    name,
    version,
    filename,
    files: files.map((it) => ({ path: it })),
  };
  answer(options.isOn('json') ? JSON.stringify([described], null, 2) : filename);
  return runOwnScripts(project, ['postpack'], options);
};
