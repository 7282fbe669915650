// Reads what `tsconfig.json` says about running a file.

import { ancestors, isFile, isPathSpecifier, packageFolders, readText } from '../modules/files.js';
import { path } from '../node/path.js';

/**
 * `compilerOptions`, with `baseUrl` and the targets of `paths` made absolute.
 * @typedef {Record<string, any>} Options
 */

const STRING = String.raw`("(?:\\.|[^"\\])*")`;
const COMMENT = new RegExp(String.raw`${STRING}|//.*|/\*[^]*?\*/`, 'g');
const LAST_COMMA = new RegExp(String.raw`${STRING}|,(?=\s*[\]}])`, 'g');
const MAX_EXTENDS = 32;

/**
 * What a command line has chosen.
 * @type {{file?: string, defaults: Options, overrides: Options, tsNode: Options}}
 */
export const chosenConfig = { defaults: {}, overrides: {}, tsNode: {} };

/** @type {Map<string, {text: string, config: any}>} */
const parsed = new Map();

/** @param {string} file */
function parse(file) {
  const text = readText(file);
  if (parsed.get(file)?.text !== text) {
    const json = text.replace(COMMENT, '$1').replace(LAST_COMMA, '$1');
    try {
      parsed.set(file, { text, config: JSON.parse(json.trim() || '{}') });
    } catch (error) {
      throw error instanceof SyntaxError ? new SyntaxError(`${file}: ${error.message}`) : error;
    }
  }
  return parsed.get(file)?.config ?? {};
}

/** @type {(base: string, file: string) => string} */
const findBase = (base, file) => {
  const folder = path.dirname(file);
  const found = (isPathSpecifier(base) ? [folder] : packageFolders(folder))
    .flatMap((from) => ['', '.json', '/tsconfig.json'].map((end) => path.resolve(from, base) + end))
    .find(isFile);
  if (!found) throw new Error(`${file} extends '${base}', which was not found`);
  return found;
};

/** @type {(file: string, depth: number) => Options} */
const readOptions = (file, depth) => {
  if (depth > MAX_EXTENDS) throw new Error(`${file} extends itself`);
  const { extends: bases = [], compilerOptions } = parse(file);
  const folder = path.dirname(file);
  const own = { ...compilerOptions };
  if (own.baseUrl !== undefined) own.baseUrl = path.resolve(folder, own.baseUrl);
  if (own.paths) own.pathsBasePath = folder;
  const inherited = [bases].flat().map((base) => readOptions(findBase(base, file), depth + 1));
  return Object.assign({}, ...inherited, own);
};

/** @type {(file: string, depth: number) => Options} */
const readTsNodeSection = (file, depth) => {
  if (depth > MAX_EXTENDS) throw new Error(`${file} extends itself`);
  const { extends: bases = [], 'ts-node': own } = parse(file);
  const files = [bases].flat().map((base) => findBase(base, file));
  return Object.assign({}, ...files.map((base) => readTsNodeSection(base, depth + 1)), own);
};

/** @param {string} folder */
export const configFor = (folder) =>
  chosenConfig.file ??
  ancestors(folder)
    .map((it) => path.join(it, 'tsconfig.json'))
    .find(isFile);

/** @type {(folder: string) => Options} */
export const tsNodeSettings = (folder) => {
  const file = configFor(folder);
  return { ...(file ? readTsNodeSection(file, 0) : {}), ...chosenConfig.tsNode };
};

/**
 * @param {string} folder
 * @returns {Options}
 */
export function optionsFor(folder) {
  const file = configFor(folder);
  const given = file ? readOptions(file, 0) : { target: 'esnext', ...chosenConfig.defaults };
  const options = { ...given, ...chosenConfig.overrides };
  const target = options.target ?? (/^node(?:next|[2-9]\d)$/i.test(options.module) && 'esnext');
  options.useDefineForClassFields ??= /^es(?:next|202[2-9]|20[3-9]\d)$/i.test(target);
  return options;
}

/**
 * Where `paths` and `baseUrl` say to look for a bare specifier.
 * @type {(specifier: string, folder: string) => string[]}
 */
export const mappedPaths = (specifier, folder) => {
  const { paths = {}, baseUrl, pathsBasePath } = optionsFor(folder);
  const [best] = Object.keys(paths)
    .map((pattern) => ({ pattern, parts: pattern.split('*') }))
    .filter(({ pattern, parts: [before, after] }) =>
      after === undefined
        ? pattern === specifier
        : specifier.startsWith(before) && specifier.slice(before.length).endsWith(after),
    )
    .sort((a, b) => b.parts[0].length - a.parts[0].length || a.parts.length - b.parts.length);
  if (!best) return baseUrl ? [path.resolve(baseUrl, specifier)] : [];
  const [before, after = ''] = best.parts;
  const middle = specifier.slice(before.length, specifier.length - after.length);
  return paths[best.pattern].map((/** @type {string} */ target) =>
    path.resolve(baseUrl ?? pathsBasePath, target.split('*').join(middle)),
  );
};
