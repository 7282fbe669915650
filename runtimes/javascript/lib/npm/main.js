// `npm` and `npx`: finds the command, and reports its failure.

import { loadPart } from '../lazy.js';
import { path } from '../node/path.js';
import { process } from '../node/process.js';
import { Options } from './options.js';
import { answer, complain, NpmError, verbosity, warn } from './output.js';
import { Project } from './project.js';
import { NPM_VERSION, run } from './scripts.js';

/** @typedef {(options: Options, operands: string[]) => number | void} Command */

const USAGE = `npm <command>

  install [SPEC...]   add packages, or install those in package.json
  ci                  install exactly what package-lock.json has
  uninstall, update, prune, ls, view, init, pkg, version, pack, root, prefix
  run SCRIPT, test, start, stop, exec

Packages come from this sandbox's shelf, and must be all JavaScript.
typescript, tsx, ts-node and @types/node are built in.`;

const TAKE_WORKSPACES =
  /^(?:run|run-script|test|t|start|stop|install|i|add|ci|uninstall|remove|rm)$/;

/** @type {(file: string, name: string) => Command} */
const from = (file, name) => (options, operands) =>
  loadPart(`npm/${file}`)[name](options, operands);

/** @type {(event: string) => Command} */
const script = (event) => (options, operands) => run(options, [event, ...operands]);

/** @type {Command} */
const prefix = (options) => {
  const { folder, isGlobal } = Project.find(options);
  answer(isGlobal ? path.dirname(folder) : folder);
};

/** @type {Record<string, Command>} By each of its names. */
const COMMANDS = {
  'install i in add': from('install.js', 'install'),
  'ci clean-install': from('install.js', 'cleanInstall'),
  'uninstall remove rm r un': from('install.js', 'uninstall'),
  'update up upgrade': from('install.js', 'update'),
  prune: from('install.js', 'prune'),
  'ls list': from('list.js', 'list'),
  'view info show v': from('view.js', 'view'),
  'init create': from('manifest.js', 'init'),
  version: from('manifest.js', 'version'),
  pack: from('pack.js', 'pack'),
  pkg: from('manifest.js', 'pkg'),
  'exec x': from('exec.js', 'exec'),
  'run run-script': run,
  'test t': script('test'),
  start: script('start'),
  stop: script('stop'),
  root: (options) => answer(`${Project.find(options).folder}/node_modules`),
  prefix,
  help: () => answer(USAGE),
};

/** @type {(options: Options, operands: string[]) => number | void} */
const dispatch = (options, [name, ...operands]) => {
  verbosity.isSilent = options.isOn('silent') || options.value('loglevel') === 'silent';
  if (options.isOn('version')) return answer(NPM_VERSION);
  if (options.isOn('help') || name === undefined) {
    answer(USAGE);
    return options.isOn('help') ? 0 : 1;
  }
  const command = Object.entries(COMMANDS).find(([names]) => names.split(' ').includes(name))?.[1];
  if (!command)
    throw new NpmError('ENOTSUP', `\`npm ${name}\` is not available in this sandbox.\n${USAGE}`);
  const choosing = TAKE_WORKSPACES.test(name) ? [] : ['workspace', 'workspaces'];
  const barred = ['tag', ...choosing].find((option) => options.given.has(option));
  if (barred)
    throw new NpmError('ENOTSUP', `npm ${name} --${barred} is not available in this sandbox`);
  if (options.given.has('registry'))
    warn("--registry has no effect: packages come from this sandbox's shelf");
  for (const option of options.unknown)
    warn(`Unknown option --${option} has no effect. A script's own go after --`);
  return command(options, operands);
};

/** @param {() => number | void} work */
function report(work) {
  try {
    process.exitCode = work() ?? 0;
  } catch (/** @type {any} */ error) {
    if (!(error instanceof NpmError) && !error?.syscall) throw error;
    complain(error);
    process.exitCode = error.exitCode ?? 1;
  }
}

/** @param {string[]} args */
export const npm = (args) =>
  report(() => {
    const options = new Options(args);
    return dispatch(options, options.operands);
  });

/** @param {string[]} args */
export const npx = (args) =>
  report(() => {
    const options = new Options(args, true);
    return dispatch(options, ['exec', ...options.operands]);
  });
