// `console`.

import { codedError } from '../errors.js';
import { formatWithOptions } from '../inspect/format.js';
import { inspect } from '../inspect/inspect.js';
import { userFrames } from '../stack.js';
import { now } from './performance.js';
import { process } from './process.js';
import { ignoreFailure } from './stdio.js';
import { formatTable } from './table.js';

/** @param {number} milliseconds */
function formatDuration(milliseconds) {
  if (milliseconds < 1000) return `${Number(milliseconds.toFixed(3))}ms`;
  if (milliseconds < 60_000) return `${(milliseconds / 1000).toFixed(3)}s`;
  const seconds = ((milliseconds % 60_000) / 1000).toFixed(3).padStart(6, '0');
  return `${Math.floor(milliseconds / 60_000)}:${seconds} (m:ss.mmm)`;
}

/**
 * Writes through the streams' `write`, which a cell may replace to capture its own output.
 * @param {Record<string, any>} options
 */
function newConsole({ stdout, stderr = stdout, inspectOptions, groupIndentation = 2 }) {
  let indent = '';
  /** @type {Map<string, number>} */
  const counts = new Map();
  /** @type {Map<string, number>} */
  const startTimes = new Map();

  /** @type {(stream: {write: (text: string, done: Function) => unknown}, text: string) => void} */
  const writeLine = (stream, text) => {
    const indented = indent ? `${indent}${text.replaceAll('\n', `\n${indent}`)}` : text;
    stream.write(`${indented}\n`, ignoreFailure);
  };

  /** @param {unknown[]} values */
  const log = (...values) => writeLine(stdout, formatWithOptions(inspectOptions, ...values));

  /** @param {unknown[]} values */
  const error = (...values) => writeLine(stderr, formatWithOptions(inspectOptions, ...values));

  /** @param {unknown[]} labels */
  function group(...labels) {
    if (labels.length > 0) console.log(...labels);
    indent += ' '.repeat(groupIndentation);
  }

  /** @type {(caller: string, label: string, values: unknown[]) => void} */
  const logElapsed = (caller, label, values) => {
    const start = startTimes.get(label);
    if (start === undefined)
      process.emitWarning(`No such label '${label}' for console.${caller}()`);
    else console.log('%s: %s', label, formatDuration(now() - start), ...values);
  };

  /** @type {Record<string, (...values: any[]) => void>} */
  const console = {
    log,
    info: log,
    debug: log,
    dirxml: log,
    error,
    warn: error,
    group,
    groupCollapsed: group,
    groupEnd() {
      indent = indent.slice(groupIndentation);
    },
    dir(value, options) {
      writeLine(stdout, inspect(value, { customInspect: false, ...options }));
    },
    table(data, columns) {
      console.log(typeof data === 'object' && data !== null ? formatTable(data, columns) : data);
    },
    assert(condition, ...values) {
      if (condition) return;
      const [first, ...rest] = values;
      if (values.length === 0) console.warn('Assertion failed');
      else console.warn(`Assertion failed: ${String(first)}`, ...rest);
    },
    count(label = 'default') {
      const count = (counts.get(String(label)) ?? 0) + 1;
      counts.set(String(label), count);
      console.log(`${label}: ${count}`);
    },
    countReset(label = 'default') {
      if (!counts.delete(String(label))) process.emitWarning(`Count for '${label}' does not exist`);
    },
    time(label = 'default') {
      startTimes.set(String(label), now());
    },
    timeLog(label = 'default', ...values) {
      logElapsed('timeLog', String(label), values);
    },
    timeEnd(label = 'default') {
      logElapsed('timeEnd', String(label), []);
      startTimes.delete(String(label));
    },
    trace(...values) {
      const heading =
        values.length > 0 ? `Trace: ${formatWithOptions(inspectOptions, ...values)}` : 'Trace';
      console.error([heading, ...userFrames(new Error().stack).map(({ text }) => text)].join('\n'));
    },
    // Node does nothing either, when its output is not a terminal.
    clear() {},
  };
  return console;
}

/** @type {(this: object, stdout: any, stderr?: unknown) => object} */
const Console = function Console(stdout, stderr) {
  const options = stdout?.write ? { stdout, stderr } : stdout;
  if (!options?.stdout?.write) {
    throw codedError(
      TypeError,
      'ERR_CONSOLE_WRITABLE_STREAM',
      'Console expects a writable stream instance for stdout',
    );
  }
  const methods = Object.entries(newConsole(options));
  const made = new.target ? this : Object.create(Console.prototype);
  // A subclass's own methods come first.
  for (const [name, method] of methods) made[name] = made[name]?.bind(made) ?? method;
  return made;
};

export const console = newConsole(process);
// These matter only to a debugger.
Object.assign(console, { Console, profile() {}, profileEnd() {}, timeStamp() {} });
