// `node --test`: finds test files, and runs each in a process of its own under one report.

import { print, STDERR, STDOUT } from '../../host.js';
import { stat } from '../fs/stats.js';
import { readdir } from '../fs/tree.js';
import { path } from '../path.js';
import { now } from '../performance.js';
import { verdict } from './failure.js';
import { readLine, relayEnvironment } from './relay.js';
import { hasFailed, Report } from './report.js';

/** @import { Settings } from './harness.js' */

/** @typedef {{stdout: string, stderr: string, status: number | null, signal?: string | null}} Exit */

/**
 * Runs `node file` with these variables added to the environment.
 * @typedef {(file: string, env: Record<string, string>) => Exit | Promise<Exit>} RunNode
 */

const SCRIPT = /(?<!\.d)\.[cm]?[jt]s$/;
const TEST_NAME = /^(?:test|test-.+|.+[._-]test)\.[cm]?[jt]s$/;

/** @type {(folder: string, takesAll: boolean) => string[]} */
const search = (folder, takesAll) => {
  const pattern = takesAll || path.basename(folder) === 'test' ? SCRIPT : TEST_NAME;
  return readdir(folder).flatMap((name) => {
    const entry = path.join(folder, String(name));
    const stats = stat(entry, { throwIfNoEntry: false });
    if (stats?.isDirectory())
      return name === 'node_modules' ? [] : search(entry, pattern === SCRIPT);
    return stats?.isFile() && pattern.test(String(name)) ? [entry] : [];
  });
};

/**
 * A file that is named is taken whatever it is called. A folder is searched.
 * @param {string[]} paths
 */
export function findTestFiles(paths) {
  const found = (paths.length > 0 ? paths : ['.']).flatMap((given) => {
    const entry = path.resolve(given);
    return stat(entry)?.isDirectory() ? search(entry, false) : [entry];
  });
  return [...new Set(found)].sort();
}

/**
 * Returns whether the file passed.
 * @type {(report: Report, file: string, exit: Exit, duration: number) => boolean}
 */
const reportFile = (report, file, { stdout, stderr, status, signal = null }, duration) => {
  const results = [];
  for (const line of stderr.split('\n')) if (line) report.output(line);
  for (const line of stdout.split('\n')) {
    const { output, result, note } = readLine(line);
    if (output) report.output(output);
    if (note) report.note(note);
    if (result) report.result(result);
    if (result) results.push(result);
  }
  if (results.some(hasFailed)) return false;
  if (status === 0 && results.length > 0) return true;
  // The file stands as a test when it has none, or when none explains its failure.
  const details = { exitCode: status, signal };
  const failure = status === 0 ? undefined : verdict('testCodeFailure', 'test failed', details);
  const location = `${file}:1:1`;
  report.result({
    name: file,
    isSuite: false,
    duration,
    location,
    failure,
    notes: [],
    children: [],
  });
  return !failure;
};

/**
 * @param {string[]} paths From the command line.
 * @param {Settings} settings
 * @param {RunNode} runNode
 * @returns {Promise<number>} The exit code.
 */
export async function runTestFiles(paths, settings, runNode) {
  const absent = paths.find((given) => !stat(given, { throwIfNoEntry: false }));
  if (absent !== undefined) {
    print(STDERR, `Could not find '${path.resolve(absent)}'\n`);
    return 1;
  }
  const report = new Report(settings.reporter ?? 'tap', (text) => print(STDOUT, text));
  let exitCode = 0;
  for (const file of findTestFiles(paths)) {
    const start = now();
    const exit = await runNode(file, relayEnvironment(settings));
    if (!reportFile(report, file, exit, Number((now() - start).toFixed(6)))) exitCode = 1;
  }
  report.end();
  return exitCode;
}
