// Runs a package's scripts and commands.

import { ancestors, isFile } from '../modules/files.js';
import { spawnSync } from '../node/child-process/sync.js';
import { currentDirectory } from '../node/fs/calls.js';
import { os } from '../node/os.js';
import { path } from '../node/path.js';
import { process } from '../node/process.js';
import { answer, asJson, complain, NpmError, say } from './output.js';
import { Project } from './project.js';

/** @import { Options } from './options.js' */
/** @import { Manifest } from './project.js' */

/** The release of npm whose behaviour this follows. */
export const NPM_VERSION = '10.8.2';

/** @param {string} word */
export const quoted = (word) =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;

/** @param {string} folder */
export const binFolders = (folder) =>
  ancestors(folder).map((it) => path.join(it, 'node_modules/.bin'));

/** @type {(folders: string[]) => Record<string, string>} */
export const environmentWith = (folders) => ({
  ...process.env,
  PATH: [...folders, process.env.PATH].join(':'),
  INIT_CWD: currentDirectory(),
  NODE: process.execPath,
  npm_node_execpath: process.execPath,
  npm_execpath: '/usr/bin/npm',
  npm_config_user_agent: `npm/${NPM_VERSION} node/${process.version} linux ${process.arch}`,
});

/**
 * Gives the exit code as a shell would, and any output that was not inherited.
 * @type {(file: string, args: string[], options: object) => {status: number, output: string}}
 */
export const runProgram = (file, args, options) => {
  const ended = spawnSync(file, args, { stdio: 'inherit', maxBuffer: Infinity, ...options });
  if (ended.error) throw ended.error;
  const status = ended.status ?? 128 + /** @type {any} */ (os).constants.signals[ended.signal];
  return { status, output: `${ended.stdout ?? ''}${ended.stderr ?? ''}` };
};

/** @type {(folder: string, manifest: Manifest, event: string, line: string, stdio: unknown) => ReturnType<runProgram>} */
const runLine = (folder, { name, version, config = {} }, event, line, stdio) => {
  const own = {
    npm_lifecycle_event: event,
    npm_lifecycle_script: line,
    npm_package_json: `${folder}/package.json`,
    npm_package_name: name,
    npm_package_version: version,
    ...Object.fromEntries(
      Object.entries(config).map(([key, value]) => [`npm_package_config_${key}`, value]),
    ),
  };
  const env = { ...environmentWith(binFolders(folder)), ...own };
  return runProgram('/bin/sh', ['-c', line], { cwd: folder, env, stdio });
};

/**
 * A dependency's script is heard only if it fails.
 * @type {(folder: string, manifest: Manifest, event: string) => void}
 */
export const runInstallScript = (folder, manifest, event) => {
  const line = manifest.scripts?.[event];
  if (!line) return;
  const { status, output } = runLine(folder, manifest, event, line, ['ignore', 'pipe', 'pipe']);
  if (status === 0) return;
  const problem = `The ${event} script of ${manifest.name}@${manifest.version} failed: ${line}`;
  const advice = 'Nothing was installed. --ignore-scripts leaves such scripts out.';
  throw new NpmError(
    String(status),
    [problem, output.trimEnd(), advice].filter(Boolean).join('\n'),
    status,
  );
};

/**
 * Gives the exit code, which is 0 if there is no such script.
 * @type {(project: Project, event: string, args?: string[]) => number}
 */
const runOwnScript = ({ folder, manifest }, event, args = []) => {
  const script = manifest.scripts?.[event];
  if (!script) return 0;
  const { name, version } = manifest;
  const heading = name && version ? `${name}@${version} ${event}` : event;
  say(`\n> ${heading}\n> ${[script.trim().replaceAll('\n', '\n> '), ...args].join(' ')}\n`);
  return runLine(folder, manifest, event, [script, ...args.map(quoted)].join(' '), 'inherit')
    .status;
};

/**
 * Runs hooks until one fails, and gives its exit code.
 * @type {(project: Project, events: string[], options: Options) => number}
 */
export const runOwnScripts = (project, events, options) =>
  options.isOn('ignore-scripts')
    ? 0
    : events.reduce((status, event) => status || runOwnScript(project, event), 0);

/** @type {(project: Project, options: Options) => void} */
const listScripts = ({ manifest: { name, version, scripts = {} } }, options) => {
  if (options.isOn('json')) return answer(asJson(scripts));
  const lines = Object.entries(scripts).map(([event, line]) => `  ${event}\n    ${line}`);
  if (lines.length > 0)
    answer([`Scripts available in ${name}@${version} via \`npm run\`:`, ...lines].join('\n'));
};

/** @type {(project: Project, options: Options, operands: string[]) => number | void} */
const runIn = (project, options, [event, ...args]) => {
  project.requireManifest();
  if (event === undefined) return listScripts(project, options);
  const scripts = (project.manifest.scripts ??= {});
  if (isFile(`${project.folder}/server.js`)) scripts.start ??= 'node server.js';
  if (!Object.hasOwn(scripts, event)) {
    if (options.isOn('if-present')) return 0;
    const known = Object.keys(scripts).join(', ') || 'none';
    throw new NpmError(
      '',
      `Missing script: "${event}"\nThe scripts in ${project.file} are: ${known}`,
    );
  }
  return (
    runOwnScripts(project, [`pre${event}`], options) ||
    runOwnScript(project, event, args) ||
    runOwnScripts(project, [`post${event}`], options)
  );
};

/**
 * One workspace's failure does not stop the others.
 * @type {(options: Options, operands: string[]) => number}
 */
export const run = (options, operands) => {
  const statuses = Project.chosen(options).map((project) => {
    try {
      return runIn(project, options, operands);
    } catch (error) {
      if (!(error instanceof NpmError)) throw error;
      complain(error);
      return error.exitCode;
    }
  });
  return statuses.findLast(Boolean) ?? 0;
};
