// `zlib.constants` and `zlib.codes`.

/** @type {(prefix: string, names: string, first?: number) => Record<string, number>} */
const numbered = (prefix, names, first = 0) =>
  Object.fromEntries(names.split(/\s+/).map((name, index) => [prefix + name, first + index]));

const RESULTS = numbered(
  'Z_',
  'VERSION_ERROR BUF_ERROR MEM_ERROR DATA_ERROR STREAM_ERROR ERRNO OK STREAM_END NEED_DICT',
  -6,
);

/** @type {Record<string, any>} */
export const codes = Object.freeze({
  ...RESULTS,
  ...Object.fromEntries(Object.entries(RESULTS).map((pair) => pair.toReversed())),
});

/** @type {Record<string, number>} */
export const constants = Object.freeze({
  ...numbered('Z_', 'NO_FLUSH PARTIAL_FLUSH SYNC_FLUSH FULL_FLUSH FINISH BLOCK'),
  ...RESULTS,
  ...numbered('Z_', 'DEFAULT_COMPRESSION NO_COMPRESSION BEST_SPEED', -1),
  Z_BEST_COMPRESSION: 9,
  ...numbered('Z_', 'DEFAULT_STRATEGY FILTERED HUFFMAN_ONLY RLE FIXED'),
  ZLIB_VERNUM: 0x1310,
  ...numbered('', 'DEFLATE INFLATE GZIP GUNZIP DEFLATERAW INFLATERAW UNZIP', 1),
  ...numbered('BROTLI_', 'DECODE ENCODE', 8),
  Z_MIN_WINDOWBITS: 8,
  Z_MAX_WINDOWBITS: 15,
  Z_DEFAULT_WINDOWBITS: 15,
  Z_MIN_CHUNK: 64,
  Z_MAX_CHUNK: Infinity,
  Z_DEFAULT_CHUNK: 16384,
  Z_MIN_MEMLEVEL: 1,
  Z_MAX_MEMLEVEL: 9,
  Z_DEFAULT_MEMLEVEL: 8,
  Z_MIN_LEVEL: -1,
  Z_MAX_LEVEL: 9,
  Z_DEFAULT_LEVEL: -1,
  ...numbered('BROTLI_OPERATION_', 'PROCESS FLUSH FINISH EMIT_METADATA'),
  ...numbered(
    'BROTLI_PARAM_',
    'MODE QUALITY LGWIN LGBLOCK DISABLE_LITERAL_CONTEXT_MODELING SIZE_HINT LARGE_WINDOW NPOSTFIX NDIRECT',
  ),
  ...numbered('BROTLI_MODE_', 'GENERIC TEXT FONT'),
  BROTLI_DEFAULT_MODE: 0,
  BROTLI_MIN_QUALITY: 0,
  BROTLI_MAX_QUALITY: 11,
  BROTLI_DEFAULT_QUALITY: 11,
  BROTLI_MIN_WINDOW_BITS: 10,
  BROTLI_MAX_WINDOW_BITS: 24,
  BROTLI_LARGE_MAX_WINDOW_BITS: 30,
  BROTLI_DEFAULT_WINDOW: 22,
  BROTLI_MIN_INPUT_BLOCK_BITS: 16,
  BROTLI_MAX_INPUT_BLOCK_BITS: 24,
  ...numbered('BROTLI_DECODER_PARAM_', 'DISABLE_RING_BUFFER_REALLOCATION LARGE_WINDOW'),
});
