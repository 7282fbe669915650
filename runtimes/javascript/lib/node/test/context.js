// The `t` that a test's function is given.

import { requireInteger } from '../../errors.js';
import { loadPart } from '../../lazy.js';
import { assert } from '../assert.js';

/** @import { Test } from './test.js' */
/** @typedef {(action: Function, options?: object) => void} AddHook */

export class SuiteContext {
  #test;

  /** @param {Test} test */
  constructor(test) {
    this.#test = test;
  }

  get name() {
    return this.#test.name;
  }

  get fullName() {
    return this.#test.lineage
      .slice(1)
      .map(({ name }) => name)
      .join(' > ');
  }

  get signal() {
    return (this.#test.aborter ??= new (loadPart('node/web/abort.js').AbortController)()).signal;
  }
}

export class TestContext extends SuiteContext {
  #test;

  /** @param {Test} test */
  constructor(test) {
    super(test);
    this.#test = test;
  }

  get mock() {
    return this.#test.mock;
  }

  /** The assertions, counted for `plan`. */
  get assert() {
    const checks = Object.entries(assert).filter(([name]) => !/^(?:strict$|[A-Z])/.test(name));
    /** @type {(check: any) => Function} */
    const counted =
      (check) =>
      (/** @type {unknown[]} */ ...args) => {
        this.#test.assertions++;
        return check(...args);
      };
    return Object.fromEntries(checks.map(([name, check]) => [name, counted(check)]));
  }

  /** @param {number} count */
  plan(count) {
    this.#test.plan = requireInteger(count, 'count');
  }

  /** @param {unknown} message */
  diagnostic(message) {
    this.#test.notes.push(String(message));
  }

  /** @param {string} [reason] */
  skip(reason) {
    this.#test.skip = reason || true;
  }

  /** @param {string} [reason] */
  todo(reason) {
    this.#test.todo = reason || true;
  }

  /** @param {boolean} isOn */
  runOnly(isOn) {
    this.#test.runsOnly = Boolean(isOn);
  }

  /** @param {unknown[]} args */
  test(...args) {
    this.#test.assertions++;
    return this.#test.add(args, {}, false);
  }

  /** @type {AddHook} */
  before(action, options) {
    this.#test.addHook('before', action, options);
  }

  /** @type {AddHook} */
  after(action, options) {
    this.#test.addHook('after', action, options);
  }

  /** @type {AddHook} */
  beforeEach(action, options) {
    this.#test.addHook('beforeEach', action, options);
  }

  /** @type {AddHook} */
  afterEach(action, options) {
    this.#test.addHook('afterEach', action, options);
  }
}
