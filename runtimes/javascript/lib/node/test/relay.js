// How a test file's process tells `node --test` of its results: as marked lines among its output.

import { print, STDOUT } from '../../host.js';
import { process } from '../process.js';

/** @import { Settings } from './harness.js' */
/** @import { Result } from './report.js' */

/** @typedef {{result?: Result, note?: string}} Message */

const { parse, stringify } = JSON;

const VARIABLE = 'BELLJAR_TEST_SETTINGS';
const MARK = '\x1ebelljar-test:';

/** @param {Settings} settings */
export const relayEnvironment = (settings) => ({
  NODE_TEST_CONTEXT: 'child',
  [VARIABLE]: stringify(settings),
});

/**
 * Set only in a process that `node --test` started. Its own children do not inherit them.
 * @returns {Settings | undefined}
 */
export function inheritedSettings() {
  const text = process.env[VARIABLE];
  delete process.env[VARIABLE];
  return text ? parse(text) : undefined;
}

/** @param {Message} message */
const send = (message) => print(STDOUT, `${MARK}${stringify(message)}\n`);

/** Takes the place of a `Report`. */
export const relay = {
  result: (/** @type {Result} */ result) => send({ result }),
  note: (/** @type {string} */ note) => send({ note }),
  end() {},
};

/**
 * A message follows whatever the test printed without ending its line.
 * @type {(line: string) => {output: string} & Message}
 */
export const readLine = (line) => {
  const start = line.lastIndexOf(MARK);
  if (start < 0) return { output: line };
  try {
    return { ...parse(line.slice(start + MARK.length)), output: line.slice(0, start) };
  } catch {
    return { output: line }; // The process was killed part of the way through.
  }
};
