// `tsx`, `ts-node` and `tsc`. The first two are `node`, after their own options.

import { runAsNode } from '../command/run.js';
import { print, STDERR, STDOUT } from '../host.js';
import { Module } from '../modules/commonjs.js';
import { BUILT_IN_PACKAGES, readJson } from '../modules/files.js';
import { path } from '../node/path.js';
import { process } from '../node/process.js';
import { checkTypes } from './check.js';
import { chosenConfig } from './config.js';
import { sentAsTypeScript } from './resolve.js';

/** @typedef {Record<string, ((value: string) => void) | null>} Flags Handlers, by flag. */

/** @param {string} file */
const chooseConfig = (file) => void (chosenConfig.file = path.resolve(file));

/** @type {(names: string) => Flags} */
const withoutEffect = (names) => Object.fromEntries(names.split(/\s+/).map((name) => [name, null]));

/** @type {(setting: string, names: string) => Flags} */
const turningOn = (setting, names) =>
  Object.fromEntries(
    names.split(' ').map((name) => [name, () => void (chosenConfig.tsNode[setting] = true)]),
  );

/** @param {string} codes */
const ignore = (codes) =>
  void (chosenConfig.tsNode.ignoreDiagnostics ??= []).push(...codes.split(','));

/** @param {string} json */
const override = (json) => void Object.assign(chosenConfig.overrides, JSON.parse(json));

/** @type {Flags} */
const TSX = { '--tsconfig': chooseConfig, ...withoutEffect('--no-cache') };

/** @type {Flags} */
const TS_NODE = {
  '-P': chooseConfig,
  '--project': chooseConfig,
  '-O': override,
  '--compilerOptions': override,
  '--compiler-options': override,
  '-D': ignore,
  '--ignoreDiagnostics': ignore,
  '--ignore-diagnostics': ignore,
  ...turningOn('transpileOnly', '-T --transpileOnly --transpile-only --swc'),
  ...turningOn('typeCheck', '--typeCheck --type-check'),
  ...turningOn('files', '--files'),
  ...turningOn('logError', '--logError --log-error'),
  ...withoutEffect('--esm --pretty --preferTsExts --prefer-ts-exts'),
};

const NODE_OPTION_WITH_VALUE =
  /^(?:-[epr]|-pe|--(?:env-file|eval|import|loader|print|require|test-(?:name-pattern|reporter)))$/;

/** @type {(name: string, flags: Flags, args: string[]) => void} */
const run = (name, flags, [...args]) => {
  if (args[0] === '--version' || args[0] === '-v') {
    const { version } = readJson(`${BUILT_IN_PACKAGES}/${name}/package.json`);
    const text = name === 'tsx' ? `tsx v${version}\nnode ${process.version}` : `v${version}`;
    return void print(STDOUT, `${text}\n`);
  }
  const forNode = [];
  while (/^-./.test(args[0] ?? '') && args[0] !== '--') {
    const word = /** @type {string} */ (args.shift());
    const [flag, attached] = word.split(/=(.*)/s);
    if (Object.hasOwn(flags, flag)) {
      const obey = flags[flag];
      obey?.(obey.length > 0 ? (attached ?? args.shift() ?? '') : '');
    } else forNode.push(word, ...args.splice(0, NODE_OPTION_WITH_VALUE.test(word) ? 1 : 0));
  }
  sentAsTypeScript.add('[eval]').add('[stdin]');
  if (args[0] && !path.extname(args[0])) sentAsTypeScript.add(path.resolve(args[0]));
  runAsNode(name, [...forNode, ...args]);
};

/** @param {string[]} args */
export function tsx(args) {
  if (args[0] !== 'watch') return run('tsx', TSX, args);
  print(STDERR, 'tsx: watch is not available in this sandbox. Run the file again instead\n');
  process.exitCode = 1;
}

/** @param {string[]} args */
export function tsNode(args) {
  chosenConfig.defaults = { target: 'es2021' };
  checkTypes();
  run('ts-node', TS_NODE, args);
}

/** @param {string[]} args */
export function tsc(args) {
  // Checking the compiler's own declarations takes many seconds here, and finds nothing.
  const isChecking = !args.some((word) => /^--?(?:b|build|init|showConfig)$/i.test(word));
  if (isChecking) process.argv.splice(2, 0, '--skipDefaultLibCheck');
  Module._load(`${BUILT_IN_PACKAGES}/typescript/lib/_tsc.js`);
}
