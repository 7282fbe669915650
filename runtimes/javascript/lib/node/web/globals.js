// The web's globals, which are loaded when they are first read.

import { deferred, withLazy } from '../../lazy.js';

const PARTS = {
  'crypto/web.js': 'Crypto CryptoKey SubtleCrypto crypto',
  'perf-hooks.js': 'PerformanceEntry PerformanceMark PerformanceMeasure PerformanceObserver',
  'web/abort.js': 'AbortController AbortSignal',
  'web/blob.js': 'Blob File',
  'web/clone.js': 'structuredClone',
  'web/dom-exception.js': 'DOMException',
  'web/events.js': 'CustomEvent Event EventTarget',
  'web/fetch.js': 'Request Response',
  'web/lists.js': 'FormData Headers',
  'web/messaging.js': 'BroadcastChannel MessageChannel MessageEvent MessagePort',
  'web/streams/queuing.js': 'ByteLengthQueuingStrategy CountQueuingStrategy',
  'web/streams/readable.js': 'ReadableStream ReadableStreamDefaultReader',
  'web/streams/source.js': 'ReadableByteStreamController ReadableStreamDefaultController',
  'web/streams/transform.js': `CompressionStream DecompressionStream TextDecoderStream
    TextEncoderStream TransformStream TransformStreamDefaultController`,
  'web/streams/writable.js':
    'WritableStream WritableStreamDefaultController WritableStreamDefaultWriter',
};

export function installWebGlobals() {
  for (const [file, names] of Object.entries(PARTS))
    withLazy(globalThis, `node/${file}`, names, false);
  // Many packages only look for it, which should load nothing.
  const { fetch: value } = deferred('node/web/fetch.js', 'fetch');
  Object.defineProperty(globalThis, 'fetch', { value, writable: true, configurable: true });
}
