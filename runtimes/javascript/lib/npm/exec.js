// `npx` and `npm exec`.

import { isFile } from '../modules/files.js';
import { currentDirectory } from '../node/fs/calls.js';
import { path } from '../node/path.js';
import { reify } from './install.js';
import { builtInManifest } from './offers.js';
import { Options } from './options.js';
import { NpmError } from './output.js';
import { commandsOf, GLOBAL_PREFIX, Project, readManifest } from './project.js';
import { binFolders, environmentWith, runProgram } from './scripts.js';
import { isInRange, splitOperand } from './spec.js';

/** @import { Manifest } from './project.js' */

/** What is fetched only to be run stays out of the home folder. */
const CACHE = '/tmp/.npx';
const BUILT_IN_COMMANDS = ['node', 'npm', 'tsc', 'ts-node', 'tsx'];

/** @param {Manifest} manifest */
function mainCommand(manifest) {
  const commands = commandsOf(manifest);
  const named = commands.find(([command]) => command === path.basename(manifest.name));
  if (named || new Set(commands.map(([, file]) => file)).size === 1)
    return (named ?? commands[0])[0];
  const known = commands.map(([command]) => command).join(', ') || 'none';
  throw new NpmError(
    '',
    `could not determine executable to run: the commands of ${manifest.name} are: ${known}`,
  );
}

/**
 * Gives the package's manifest, and the folder that has its commands.
 * @type {(operand: string, options: Options) => [Manifest, string]}
 */
const provide = (operand, options) => {
  const [name, wanted] = splitOperand(operand);
  for (const folder of name ? binFolders(currentDirectory()) : []) {
    const manifest = readManifest(path.resolve(folder, `../${name}/package.json`));
    if (manifest && (!wanted || isInRange(manifest.version, wanted))) return [manifest, folder];
  }
  const isAllowed = options.isOn('yes', true) && options.isOn('install', true);
  if (!isAllowed && !(name && builtInManifest(name))) {
    throw new NpmError('', `npx canceled due to missing packages and no YES option: ${operand}`);
  }
  const key = encodeURIComponent(name ? operand : path.resolve(operand));
  const project = new Project(`${CACHE}/${key.replaceAll('%', '+')}`);
  const isThere = name && isFile(project.file);
  if (!isThere) reify([project], new Options([]), { operands: [operand] });
  const [added] = Object.keys(project.manifest.dependencies);
  const modules = `${project.folder}/node_modules`;
  return [readManifest(`${modules}/${added}/package.json`) ?? {}, `${modules}/.bin`];
};

/** @type {(options: Options, operands: string[]) => number} */
export const exec = (options, [command, ...args]) => {
  const packages = options.all('package');
  const folders = [
    ...packages.map((it) => provide(it, options)[1]),
    ...binFolders(currentDirectory()),
  ];
  const line = options.value('call');
  if (line !== undefined) [command, ...args] = ['/bin/sh', '-c', line];
  else if (command === undefined)
    throw new NpmError('EUSAGE', 'Name a command: npx COMMAND [ARGUMENTS]');
  else if (packages.length === 0 && !BUILT_IN_COMMANDS.includes(command)) {
    const isInstalled = [...folders, `${GLOBAL_PREFIX}/bin`].some((it) =>
      isFile(`${it}/${command}`),
    );
    if (command.includes('/') || !isInstalled) {
      const [manifest, folder] = provide(command, options);
      command = mainCommand(manifest);
      folders.unshift(folder);
    }
  }
  return runProgram(command, args, { env: environmentWith(folders) }).status;
};
