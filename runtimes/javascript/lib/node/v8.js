// `v8`, as far as another engine can stand in for it.

import { withMissing } from '../errors.js';
import { Buffer } from './buffer.js';
import { os } from './os.js';
import { process } from './process.js';
import { deserialize, serialize } from './serialization.js';

function getHeapStatistics() {
  const { heapTotal, heapUsed, external } = process.memoryUsage();
  return {
    total_heap_size: heapTotal,
    total_physical_size: heapTotal,
    total_available_size: os.totalmem() - heapUsed,
    used_heap_size: heapUsed,
    heap_size_limit: os.totalmem(),
    external_memory: external,
  };
}

export const v8 = withMissing(
  {
    deserialize(/** @type {Uint8Array} */ bytes) {
      if (bytes[0] === '['.charCodeAt(0)) return deserialize(Buffer.from(bytes).toString());
      throw new Error(
        'Unable to deserialize cloned data: this sandbox reads only what its own v8.serialize wrote',
      );
    },
    getHeapStatistics,
    serialize: (/** @type {unknown} */ value) => Buffer.from(serialize(value)),
    startupSnapshot: { isBuildingSnapshot: () => false },
  },
  'v8',
  `DefaultDeserializer DefaultSerializer Deserializer GCProfiler Serializer cachedDataVersionTag
  getHeapCodeStatistics getHeapSnapshot getHeapSpaceStatistics setFlagsFromString stopCoverage
  takeCoverage writeHeapSnapshot`,
);
