// `performance`: the time since the context began.

import { withMissing } from '../errors.js';
import { native } from '../native.js';

let origin = 0n;

export const now = () => Number(native.monotonicNanoseconds() - origin) / 1e6;

export const performance = withMissing(
  { now, timeOrigin: 0 },
  'performance',
  'clearMarks clearMeasures getEntries getEntriesByName getEntriesByType mark measure timerify',
);

export function resetTimeOrigin() {
  origin = native.monotonicNanoseconds();
  performance.timeOrigin = Date.now();
}
