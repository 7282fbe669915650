// Collects the results of top-level tests, from one file or from many, into one report.

import { unavailable } from '../../errors.js';
import { now } from '../performance.js';
import { isCancellation } from './failure.js';
import { spec } from './spec.js';
import { tap } from './tap.js';

/** @import { Failure } from './failure.js' */

/**
 * @typedef {object} Result
 * @property {string} name
 * @property {boolean} isSuite
 * @property {number} duration In milliseconds.
 * @property {string} [location] `file:line:column`.
 * @property {boolean | string} [skip]
 * @property {boolean | string} [todo]
 * @property {Failure} [failure]
 * @property {string[]} notes
 * @property {Result[]} children
 */

/**
 * Each function gives lines.
 * @typedef {object} Reporter
 * @property {string[]} heading
 * @property {(line: string) => string} output For a line that a test file printed.
 * @property {(result: Result, number: number) => string[]} result
 * @property {(results: Result[], notes: string[]) => string[]} ending
 */

/** @type {(results: Result[]) => Result[]} */
const flatten = (results) => results.flatMap((result) => [...flatten(result.children), result]);

/** @param {Result} result */
export const hasFailed = ({ failure, todo }) => Boolean(failure) && !todo;

/** @param {Result} result */
function category({ isSuite, skip, todo, failure }) {
  if (isSuite) return 'suites';
  if (skip) return 'skipped';
  if (todo) return 'todo';
  if (!failure) return 'pass';
  return isCancellation(failure) ? 'cancelled' : 'fail';
}

export class Report {
  #reporter;
  #write;
  #start = now();
  #hasBegun = false;
  /** @type {Result[]} */
  #results = [];
  /** @type {string[]} */
  #notes = [];

  /**
   * @param {string} reporterName
   * @param {(text: string) => void} write
   */
  constructor(reporterName, write) {
    if (reporterName !== 'tap' && reporterName !== 'spec') {
      throw unavailable(`The test reporter '${reporterName}'`, 'Use tap or spec');
    }
    this.#reporter = { spec, tap }[reporterName];
    this.#write = write;
  }

  /** @param {string[]} lines */
  #print(lines) {
    const all = this.#hasBegun ? lines : [...this.#reporter.heading, ...lines];
    this.#hasBegun = true;
    if (all.length > 0) this.#write(`${all.join('\n')}\n`);
  }

  /** @param {string} line */
  output(line) {
    this.#print([this.#reporter.output(line)]);
  }

  /** @param {string} note Printed with the totals. */
  note(note) {
    this.#notes.push(note);
  }

  /** @param {Result} result */
  result(result) {
    this.#print(this.#reporter.result(result, this.#results.push(result)));
  }

  end() {
    const categories = flatten(this.#results).map(category);
    /** @param {string} name */
    const count = (name) => categories.filter((each) => each === name).length;
    const totals = [
      `tests ${categories.length - count('suites')}`,
      ...['suites', 'pass', 'fail', 'cancelled', 'skipped', 'todo'].map(
        (it) => `${it} ${count(it)}`,
      ),
      `duration_ms ${Number((now() - this.#start).toFixed(6))}`,
    ];
    this.#print(this.#reporter.ending(this.#results, [...this.#notes, ...totals]));
  }
}
