// `node:test`.

import { withMissing } from '../../errors.js';
import { currentHarness } from './harness.js';
import { MockTracker } from './mock.js';

/** @import { Options } from './definition.js' */
/** @import { HookKind } from './test.js' */

/** @param {boolean} isSuite */
function declarer(isSuite) {
  /** @param {Options} overrides */
  const variant =
    (overrides) =>
    (/** @type {unknown[]} */ ...args) =>
      currentHarness().enclosing.add(args, overrides, isSuite);
  return Object.assign(variant({}), {
    only: variant({ only: true }),
    skip: variant({ skip: true }),
    todo: variant({ todo: true }),
  });
}

/** @type {(kind: HookKind) => (action: Function, options?: Options) => void} */
const hook = (kind) => (action, options) =>
  currentHarness().enclosing.addHook(kind, action, options);

const suite = declarer(true);
export const test = declarer(false);

Object.assign(test, {
  after: hook('after'),
  afterEach: hook('afterEach'),
  before: hook('before'),
  beforeEach: hook('beforeEach'),
  describe: suite,
  it: test,
  mock: new MockTracker(),
  suite,
  test,
});
withMissing(test, 'test', 'run');
