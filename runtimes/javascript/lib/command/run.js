// `node` as a command: does what its command line asks, and reports the exit code.

import { removeCellGlobals } from '../globals.js';
import { ask, print, STDERR, STDOUT } from '../host.js';
import { EventLoop } from '../loop.js';
import { Module, setMainModule } from '../modules/commonjs.js';
import { readText } from '../modules/files.js';
import { runMain } from '../modules/main.js';
import { loadNamespaces } from '../modules/namespaces.js';
import { connectToParent } from '../node/child-process/channel.js';
import { spawnSync } from '../node/child-process/sync.js';
import { path } from '../node/path.js';
import { beginCell, beginProcess, emitExit, exitState, process } from '../node/process.js';
import { configureTests } from '../node/test/harness.js';
import { runTestFiles } from '../node/test/run-files.js';
import { crashReport } from './crash.js';
import { checkFile, checkSnippet, defineBuiltinGlobals, evaluate } from './evaluate.js';
import { parseCommandLine, USAGE, UsageError } from './options.js';

/** @import { Command } from '../host.js' */
/** @import { Exit } from '../node/test/run-files.js' */
/** @import { CommandLine } from './options.js' */

const ExitCode = { uncaught: 1, handlerFailed: 7, usage: 9, unsettled: 13 };
const STDIN = 0;

/**
 * The program that the main script has started in its own place.
 * @type {Promise<unknown> | undefined}
 */
let handedOver;

/** @param {CommandLine} line */
const testSettings = ({ options }) => ({
  reporter: options.get('--test-reporter')?.[0],
  only: options.has('--test-only'),
  namePatterns: options.get('--test-name-pattern'),
});

/** @param {CommandLine} line */
async function runTests(line) {
  const flags = process.execArgv.filter((/** @type {string} */ word) => word !== '--test');
  /** @type {(file: string, env: Record<string, string>) => Exit} */
  const runNode = (file, env) => {
    const options = { env: { ...process.env, ...env }, encoding: 'utf8', maxBuffer: Infinity };
    const result = spawnSync(process.execPath, [...flags, file], options);
    if (result.error) throw result.error;
    return /** @type {Exit} */ (result);
  };
  process.exitCode = await runTestFiles(line.operands, testSettings(line), runNode);
}

/** @param {CommandLine} line */
const entryOf = ({ options, operands: [first] }) =>
  options.has('--eval') || first === '-' || !first ? undefined : path.resolve(first);

/** @type {(line: CommandLine, entry: string | undefined) => Promise<unknown>} */
const runProgram = ({ options }, entry) => {
  if (entry) {
    if (!options.has('--check')) return runMain(entry);
    const file = Module._resolveFilename(entry, null, true);
    return Promise.resolve(checkFile(readText(file), file));
  }
  const code = options.get('--eval')?.at(-1);
  const snippet = /** @type {const} */ ({
    source: code ?? readText(STDIN),
    name: code === undefined ? '[stdin]' : '[eval]',
    type: options.get('--input-type')?.at(-1),
  });
  if (options.has('--check')) return Promise.resolve(checkSnippet(snippet));
  if (code !== undefined) defineBuiltinGlobals();
  return evaluate(snippet, options.has('--print'));
};

/** @type {(line: CommandLine) => Promise<unknown>} */
const start = (line) => {
  if (line.options.has('--test')) return runTests(line);
  const entry = entryOf(line);
  if (entry) process.argv[1] = entry;
  configureTests(testSettings(line));
  const loaders = ['--loader', '--experimental-loader'].flatMap((it) => line.options.get(it) ?? []);
  if (loaders.some((name) => /^ts-node\/esm(?:\.mjs)?$/.test(name))) Module._load('ts-node/esm');
  for (const name of line.options.get('--require') ?? []) Module._load(name);
  const imports = line.options.get('--import')?.map((name) => JSON.stringify(name)) ?? [];
  if (imports.length === 0) return runProgram(line, entry);
  let loaded = Promise.resolve();
  for (const name of imports)
    loaded = loaded.then(() => /** @type {any} */ (loadNamespaces([name]).run()));
  return loaded.then(() => runProgram(line, entry));
};

/** @param {CommandLine} line */
function runToExit(line) {
  beginCell(line.operands, true);
  removeCellGlobals();
  setMainModule(undefined);
  const loop = new EventLoop({ number: 1, isLast: true, isCommand: true, deadline: Infinity });
  connectToParent(process);
  let promise;
  try {
    promise = start(line);
    if (handedOver) promise = handedOver;
  } catch (error) {
    promise = Promise.reject(error);
  }
  loop.run(promise, () => {});
  if (loop.isUnsettled) process.exitCode ??= ExitCode.unsettled;
  emitExit();
}

/** @type {(name: string, args: string[], run: (line: CommandLine) => void) => void} */
const obey = (name, args, run) => {
  let line;
  try {
    line = parseCommandLine(args, process.env.NODE_OPTIONS);
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    print(STDERR, `${name}: ${error.message}\n`);
    process.exitCode = ExitCode.usage;
    return;
  }
  const { options, execArgv } = line;
  Object.assign(process, { execArgv });
  // The first to set a variable wins, and the last file should.
  for (const file of options.get('--env-file')?.toReversed() ?? []) process.loadEnvFile(file);
  if (options.has('--no-deprecation')) process.noDeprecation = true;
  if (options.has('--no-warnings') || process.env.NODE_NO_WARNINGS === '1') {
    process.noProcessWarnings = true;
  }
  if (options.has('--version')) print(STDOUT, `${process.version}\n`);
  else if (options.has('--help')) print(STDOUT, USAGE);
  else run(line);
};

/** @param {Command} command */
export function runCommand({ args: [name = 'node', ...args], environment }) {
  beginProcess(environment);
  process.argv0 = name;
  obey(name, args, runToExit);
}

/**
 * For a script that stands for `node`: goes on as if this had been the command line.
 * @type {(name: string, args: string[]) => void}
 */
export const runAsNode = (name, args) =>
  obey(name, args, (line) => {
    process.argv = [process.execPath, ...line.operands];
    setMainModule(undefined);
    handedOver = start(line);
  });

/**
 * If this throws, the glue calls it again with that exception.
 * @type {(threw: boolean, thrown: unknown) => void}
 */
export const reportCommand = (threw, thrown) => {
  if (threw && !exitState.wasRequested) {
    const { isHandlingError } = exitState;
    process.exitCode = isHandlingError ? ExitCode.handlerFailed : ExitCode.uncaught;
    print(STDERR, crashReport(thrown));
    if (!isHandlingError) emitExit();
  }
  ask({ finished: { error: null, exit_code: Number(process.exitCode ?? 0) & 0xff } });
};
