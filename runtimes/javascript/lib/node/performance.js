// `performance`: the time since the context began.

import { withMissing } from '../errors.js';
import { deferred } from '../lazy.js';
import { native } from '../native.js';

let origin = 0n;

export const now = () => Number(native.monotonicNanoseconds() - origin) / 1e6;

export const performance = withMissing(
  {
    ...deferred(
      'node/perf-hooks.js',
      'clearMarks clearMeasures getEntries getEntriesByName getEntriesByType mark measure timerify',
    ),
    now,
    timeOrigin: 0,
  },
  'performance',
  'eventLoopUtilization',
);

export function resetTimeOrigin() {
  origin = native.monotonicNanoseconds();
  performance.timeOrigin = Date.now();
}
