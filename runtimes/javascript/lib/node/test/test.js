// A test or a suite: runs its hooks, its function and its children.

import { requireType } from '../../errors.js';
import { now } from '../performance.js';
import { Attempt } from './attempt.js';
import { SuiteContext, TestContext } from './context.js';
import { checkOptions, define } from './definition.js';
import { verdict } from './failure.js';
import { MockTracker } from './mock.js';
import { hasFailed } from './report.js';

/** @import { Definition, Options } from './definition.js' */
/** @import { Failure } from './failure.js' */
/** @import { Harness } from './harness.js' */
/** @import { Result } from './report.js' */

/** @typedef {'before' | 'after' | 'beforeEach' | 'afterEach'} HookKind */
/** @typedef {{action: Function, timeout: number}} Hook */

const ONLY_NEEDS_FLAG = "'only' and 'runOnly' require the --test-only command-line option.";

const outlived = () =>
  verdict('cancelledByParent', 'test did not finish before its parent and was cancelled');

export class Test {
  /** @type {Test[]} */
  children = [];
  /** @type {string[]} */
  notes = [];
  /** @type {Record<HookKind, Hook[]>} */
  hooks = { before: [], after: [], beforeEach: [], afterEach: [] };
  /** @type {Failure | undefined} */
  failure;
  /** @type {Result | undefined} */
  result;
  /** @type {Attempt | undefined} */
  attempt;
  mock = new MockTracker();
  /** @type {any} */
  aborter;
  assertions = 0;
  /** Whether children may start. */
  isOpen = false;
  /** @type {number | undefined} */
  #startTime;
  #started = 0;
  #running = 0;
  /** @type {Promise<void> | undefined} */
  #preparation;
  /** @type {PromiseWithResolvers<void>} */
  #finished = Promise.withResolvers();

  /**
   * @param {Harness} harness
   * @param {Test | undefined} parent
   * @param {Definition} definition
   * @param {boolean} isSuite
   */
  constructor(harness, parent, definition, isSuite) {
    const { name, body, location, timeout, concurrency, plan, skip, todo, only } = definition;
    this.harness = harness;
    this.parent = parent;
    /** @type {Test[]} */
    this.lineage = [...(parent?.lineage ?? []), this];
    this.isSuite = isSuite;
    this.name = name;
    this.body = body;
    this.location = location;
    this.plan = plan;
    this.todo = todo;
    /** @type {number} */
    this.timeout = timeout ?? parent?.timeout ?? Infinity;
    /** @type {number} */
    this.concurrency =
      concurrency === true ? Infinity : Number(concurrency ?? parent?.concurrency) || 1;
    this.context = isSuite ? new SuiteContext(this) : new TestContext(this);
    this.runsOnly = isSuite && harness.settings.only === true;
    this.skip = this.#filteredOut(only) ?? skip;
  }

  /** @param {boolean | undefined} only */
  #filteredOut(only) {
    const { settings, namePatterns } = this.harness;
    if (settings.only && only === undefined ? this.parent?.runsOnly : settings.only && !only) {
      return "'only' option not set";
    }
    if (!settings.only && (only || this.parent?.runsOnly)) this.notes.push(ONLY_NEEDS_FLAG);
    if (this.isSuite || namePatterns.length === 0) return undefined;
    const names = this.lineage.slice(1).map(({ name }) => name);
    const isMatch = namePatterns.some((pattern) => names.some((name) => name.search(pattern) >= 0));
    return isMatch ? undefined : 'test name does not match pattern';
  }

  /** @type {(args: unknown[], overrides: Options, isSuite: boolean) => Promise<void>} */
  add(args, overrides, isSuite) {
    const isLate = this.result !== undefined;
    const parent = isLate ? this.lineage[0] : this;
    const child = new Test(this.harness, parent, define(args, overrides), isSuite);
    parent.children.push(child);
    if (isLate) {
      const message = 'test could not be started because its parent finished';
      child.cancel(verdict('parentAlreadyFinished', message));
    } else if (isSuite && !child.skip) {
      child.#call();
    }
    parent.startChildren();
    // A suite's children start only once it is built, so there is nothing to wait for yet.
    return parent.isSuite && parent.parent ? Promise.resolve() : child.#finished.promise;
  }

  /** @type {(kind: HookKind, action: Function, options?: Options) => void} */
  addHook(kind, action, options) {
    requireType(action, 'function', 'fn');
    checkOptions(options);
    const hook = { action, timeout: options?.timeout ?? Infinity };
    if (kind !== 'before' || (this.isSuite && this.parent)) return void this.hooks[kind].push(hook);
    // This has started already, so the hook runs now and later children wait for it.
    const run = () => this.runHooks([hook]);
    const preparation = (this.#preparation?.then(run) ?? run()).then(() => {
      if (this.#preparation === preparation) this.#preparation = undefined;
      this.startChildren();
    });
    this.#preparation = preparation;
  }

  /** @param {Hook[]} hooks */
  async runHooks(hooks) {
    for (const { action, timeout } of hooks) {
      const attempt = this.harness.attempt(this, timeout);
      this.harness.within(this, () => attempt.call(action, this.context, 'hookFailed'));
      const failure = await attempt.outcome;
      if (failure) return void (this.failure ??= { ...failure, type: 'hookFailed' });
    }
  }

  #call() {
    const attempt = (this.attempt = this.harness.attempt(
      this,
      this.isSuite ? Infinity : this.timeout,
    ));
    const body = this.body ?? (() => {});
    this.harness.within(this, () => attempt.call(body, this.context, 'testCodeFailure'));
  }

  startChildren() {
    while (this.isOpen && !this.#preparation && this.#running < this.concurrency) {
      const child = this.children[this.#started];
      if (!child) return;
      this.#started++;
      if (child.result) continue;
      this.#running++;
      child.#finished.promise.then(() => {
        this.#running--;
        this.startChildren();
      });
      if (this.failure) child.#fail(this.failure);
      else child.#run();
    }
  }

  async #run() {
    this.#startTime = now();
    if (!this.skip) await (this.isSuite ? this.#runSuite() : this.#runTest());
    this.#finish();
  }

  async #runTest() {
    const ancestors = this.lineage.slice(0, -1);
    const setUp = ancestors.flatMap(({ hooks }) => hooks.beforeEach);
    if (setUp.length > 0) await this.runHooks(setUp);
    if (!this.failure) {
      this.isOpen = true;
      this.#call();
      const failure = await this.attempt?.outcome;
      this.failure ??= failure;
    }
    await this.#close();
    if (this.plan !== undefined && this.plan !== this.assertions) {
      const message = `plan expected ${this.plan} assertions but received ${this.assertions}`;
      this.failure ??= verdict('testCodeFailure', message);
    }
    await this.runHooks(ancestors.toReversed().flatMap(({ hooks }) => hooks.afterEach));
    await this.runHooks(this.hooks.after);
  }

  async #runSuite() {
    const buildFailure = await this.attempt?.outcome;
    this.failure ??= buildFailure;
    if (!this.failure) await this.runHooks(this.hooks.before);
    if (!this.failure) {
      const limit = (this.attempt = new Attempt(this.timeout));
      this.isOpen = true;
      this.startChildren();
      this.#childrenFinished().then(() => limit.end());
      const failure = await limit.outcome;
      this.failure ??= failure;
    }
    await this.#close();
    if (!buildFailure) await this.runHooks(this.hooks.after);
  }

  async #childrenFinished() {
    for (const child of this.children) await child.#finished.promise;
  }

  /** Waits for the children whose own function has returned, and cancels the others. */
  #close() {
    this.isOpen = false;
    for (const child of this.children) {
      const isEnding = child.#startTime !== undefined && (child.skip || child.attempt?.isOver);
      if (!isEnding || child.isSuite) child.cancel(outlived());
    }
    return this.#childrenFinished();
  }

  /** @param {Failure} failure */
  #fail(failure) {
    this.failure ??= failure;
    this.isOpen = false;
    this.attempt?.end(failure);
    for (const child of this.children) child.cancel(outlived());
    this.#finish();
  }

  /** @param {Failure} failure */
  cancel(failure) {
    if (!this.result) this.#fail(failure);
  }

  #finish() {
    if (this.result) return;
    this.mock.reset();
    this.aborter?.abort();
    const children = this.children.flatMap(({ result }) => result ?? []);
    const failed = children.filter(hasFailed).length;
    if (failed > 0) {
      this.failure ??= verdict(
        'subtestsFailed',
        `${failed} subtest${failed > 1 ? 's' : ''} failed`,
      );
    }
    const { name, isSuite, location, skip, todo, failure, notes } = this;
    const duration =
      this.#startTime === undefined ? 0 : Number((now() - this.#startTime).toFixed(6));
    this.result = { name, isSuite, duration, location, skip, todo, failure, notes, children };
    this.#finished.resolve();
    if (this.lineage.length === 2) this.harness.reportFinished();
  }
}
