// Modules that packages import whether or not they use them. Using one fails by name.

import { withMissing } from '../errors.js';
import { EventEmitter } from './events.js';

export const cluster = withMissing(
  Object.assign(new EventEmitter(), {
    isPrimary: true,
    isMaster: true,
    isWorker: false,
    workers: {},
  }),
  'cluster',
  'Worker disconnect fork setupMaster setupPrimary',
);
export const dgram = withMissing({}, 'dgram', 'Socket createSocket');
export const domain = withMissing({ active: null }, 'domain', 'Domain create createDomain');
export const http2 = withMissing(
  {
    constants: Object.fromEntries(
      ['authority', 'method', 'path', 'scheme', 'status'].map((it) => [
        `HTTP2_HEADER_${it.toUpperCase()}`,
        `:${it}`,
      ]),
    ),
  },
  'http2',
  'Http2ServerRequest Http2ServerResponse connect createSecureServer createServer getDefaultSettings',
);
export const inspector = withMissing(
  { url: () => undefined },
  'inspector',
  'Session close open waitForDebugger',
);
export const repl = withMissing({}, 'repl', 'REPLServer Recoverable start');
export const reporters = withMissing({}, 'test/reporters', 'dot junit lcov spec tap');
export const sea = withMissing(
  { isSea: () => false },
  'sea',
  'getAsset getAssetAsBlob getRawAsset',
);
export const tls = withMissing(
  { rootCertificates: [], DEFAULT_MIN_VERSION: 'TLSv1.2', DEFAULT_MAX_VERSION: 'TLSv1.3' },
  'tls',
  'SecureContext Server TLSSocket checkServerIdentity connect createSecureContext createServer getCiphers',
);
export const traceEvents = withMissing({}, 'trace_events', 'createTracing getEnabledCategories');
export const wasi = withMissing({}, 'wasi', 'WASI');
