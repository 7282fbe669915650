// The tests of one program or cell: from the first that is declared, to the report's totals.

import { inspect } from '../../inspect/inspect.js';
import { defer, supervisors } from '../../schedule.js';
import { process } from '../process.js';
import { isError } from '../types.js';
import { Attempt } from './attempt.js';
import { callers, isWithin } from './definition.js';
import { thrownFailure, verdict } from './failure.js';
import { inheritedSettings, relay } from './relay.js';
import { hasFailed, Report } from './report.js';
import { Test } from './test.js';

/**
 * What Node's command line can set.
 * @typedef {object} Settings
 * @property {string} [reporter] `--test-reporter`
 * @property {boolean} [only] `--test-only`
 * @property {string[]} [namePatterns] `--test-name-pattern`
 */

const NEVER_SETTLES = 'Promise resolution is still pending but the event loop has already resolved';

/** @type {Settings} */
let configured = {};
/** @type {Harness | undefined} */
let current;

/** @param {Settings} settings For a program that is run directly, rather than by `--test`. */
export function configureTests(settings) {
  configured = settings;
}

export function currentHarness() {
  if (!current || !supervisors.has(current)) current = new Harness();
  return current;
}

/** @param {string} text Plain, or written as `/pattern/flags`. */
function toPattern(text) {
  const [, source = text, flags] = /^\/(.*)\/([a-z]*)$/s.exec(text) ?? [];
  return new RegExp(source, flags);
}

/** @param {string} text */
const writeSoon = (text) => defer(() => process.stdout.write(text));

export class Harness {
  #report;
  #reported = 0;
  /**
   * The test whose function or hook is on the stack.
   * @type {Test | undefined}
   */
  #caller;
  /** @type {Map<Attempt, Test>} */
  #attempts = new Map();

  constructor() {
    const inherited = inheritedSettings();
    /** @type {Settings} */
    this.settings = inherited ?? configured;
    this.namePatterns = (this.settings.namePatterns ?? []).map(toPattern);
    this.#report = inherited ? relay : new Report(this.settings.reporter ?? 'tap', writeSoon);
    /** @type {Test} */
    this.root = new Test(this, undefined, { name: '<root>' }, true);
    supervisors.add(this);
    // The code that declares the tests runs to its end first.
    Promise.resolve().then(() => {
      this.root.isOpen = true;
      this.root.startChildren();
    });
  }

  /** @type {(test: Test, timeout: number) => Attempt} */
  attempt(test, timeout) {
    const attempt = new Attempt(timeout);
    this.#attempts.set(attempt, test);
    attempt.outcome.then(() => this.#attempts.delete(attempt));
    return attempt;
  }

  /** @type {(test: Test, action: () => void) => void} */
  within(test, action) {
    const outer = this.#caller;
    this.#caller = test;
    action();
    this.#caller = outer;
  }

  /** The test or suite that a new one belongs to. After an `await`, only the caller's place tells. */
  get enclosing() {
    if (this.#caller) return this.#caller;
    const waiting = [...this.#attempts].filter(([it, test]) => !it.isOver && it === test.attempt);
    const frames = waiting.length > 0 ? callers() : [];
    return waiting.findLast(([, test]) => isWithin(test.body, frames))?.[1] ?? this.root;
  }

  /** Results go out in the order in which the tests were declared. */
  reportFinished() {
    const { children } = this.root;
    for (let result; (result = children[this.#reported]?.result); this.#reported++) {
      if (hasFailed(result)) process.exitCode = 1;
      this.#report.result(result);
    }
    if (this.#reported === children.length) this.#tearDown();
  }

  #tearDown() {
    const hooks = this.root.hooks.after.splice(0);
    if (hooks.length > 0) this.root.runHooks(hooks);
    return hooks.length > 0;
  }

  /** @type {(error: unknown, origin: string) => void} */
  onError(error, origin) {
    const running = [...this.#attempts.keys()].findLast(({ isOver }) => !isOver);
    if (running) return running.end(thrownFailure(origin, error));
    const shown = isError(error) ? String(error) : inspect(error);
    this.#report.note(
      'Error: A resource generated asynchronous activity after the test ended. ' +
        `This activity created the error "${shown}" which triggered an ${origin} event, ` +
        'caught by the test runner.',
    );
    process.exitCode = 1;
  }

  onIdle() {
    const { root } = this;
    const stuck = verdict('cancelledByParent', NEVER_SETTLES);
    const unfinished = root.children.filter(({ result }) => !result);
    const attempts = [...this.#attempts.keys()];
    for (const test of unfinished) test.cancel(stuck);
    for (const attempt of attempts) attempt.end(stuck);
    // Whatever these set off runs before the loop is idle again.
    if (unfinished.length > 0 || attempts.length > 0 || this.#tearDown()) return;
    supervisors.delete(this);
    const { name, failure } = root;
    if (failure && !root.children.some((test) => test.failure === failure)) {
      this.#report.result({ name, isSuite: false, duration: 0, failure, notes: [], children: [] });
      process.exitCode = 1;
    }
    this.#report.end();
  }
}
