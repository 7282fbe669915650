// Ed25519 (RFC 8032) and X25519 (RFC 7748).

import { digest, requireAlgorithm } from './algorithms.js';
import { isSameBytes, joinBytes, opensslError } from './common.js';
import { fromInteger, inverse, mod, power, toInteger } from './numbers.js';

/** @import { Material } from './key-object.js' */

/** @typedef {[x: bigint, y: bigint, z: bigint, t: bigint]} Point */

export const KEY_SIZE = 32;
const P = 2n ** 255n - 19n;
const ORDER = 2n ** 252n + 27742317777372353535851937790883648493n;
const D = mod(-121665n * inverse(121666n, P), P);
const SHA512 = requireAlgorithm('sha512');

/** @param {Uint8Array} bytes The least significant first. */
const read = (bytes) => toInteger(bytes.toReversed());
/** @param {bigint} value */
const write = (value) => fromInteger(value, KEY_SIZE).reverse();
/** @param {Uint8Array} bytes */
const clamp = (bytes) => (read(bytes.subarray(0, KEY_SIZE)) & (2n ** 254n - 8n)) | (2n ** 254n);
/** @param {Uint8Array[]} parts */
const hashToScalar = (...parts) => read(digest(SHA512, ...parts)) % ORDER;

/** @type {(first: Point, second: Point) => Point} */
const add = ([x1, y1, z1, t1], [x2, y2, z2, t2]) => {
  const a = ((y1 - x1) * (y2 - x2)) % P;
  const b = ((y1 + x1) * (y2 + x2)) % P;
  const c = (2n * t1 * t2 * D) % P;
  const d = (2n * z1 * z2) % P;
  const [e, f, g, h] = [b - a, d - c, d + c, b + a];
  return [(e * f) % P, (g * h) % P, (f * g) % P, (e * h) % P];
};

/** @type {(factor: bigint, point: Point) => Point} */
const multiply = (factor, point) => {
  /** @type {Point} */
  let sum = [0n, 1n, 1n, 0n];
  for (const bit of factor.toString(2)) {
    sum = add(sum, sum);
    if (bit === '1') sum = add(sum, point);
  }
  return sum;
};

/** @param {Point} point */
function compress([x, y, z]) {
  const scale = inverse(z, P);
  return write(mod(y * scale, P) | ((mod(x * scale, P) & 1n) << 255n));
}

/** @type {(value: bigint) => Point | undefined} */
const decompress = (value) => {
  const y = BigInt.asUintN(255, value);
  const square = mod((y * y - 1n) * inverse(D * y * y + 1n, P), P);
  let x = power(square, (P + 3n) / 8n, P);
  if ((x * x) % P !== square) x = (x * power(2n, (P - 1n) / 4n, P)) % P;
  if ((x & 1n) !== value >> 255n) x = P - x;
  return y < P && x < P && (x * x) % P === square ? [x, y, 1n, (x * y) % P] : undefined;
};

const BASE = /** @type {Point} */ (decompress((4n * inverse(5n, P)) % P));

/** @type {(secret: Uint8Array, u: bigint) => Uint8Array} */
const ladder = (secret, u) => {
  let [low, high] = [
    [1n, 0n],
    [u, 1n],
  ];
  for (const bit of clamp(secret).toString(2)) {
    const [[x, z], [otherX, otherZ]] = bit === '1' ? [high, low] : [low, high];
    const [aa, bb] = [(x + z) ** 2n % P, (x - z) ** 2n % P];
    const [da, cb] = [((otherX - otherZ) * (x + z)) % P, ((otherX + otherZ) * (x - z)) % P];
    const doubled = [(aa * bb) % P, ((aa - bb) * (aa + 121665n * (aa - bb))) % P];
    const sum = [(da + cb) ** 2n % P, (u * (da - cb) ** 2n) % P];
    [low, high] = bit === '1' ? [sum, doubled] : [doubled, sum];
  }
  return write(mod(low[0] * inverse(low[1], P), P));
};

/** @type {(kind: string, d: Uint8Array) => Material} */
export const privateKey = (kind, d) => ({
  kind,
  x: kind === 'x25519' ? ladder(d, 9n) : compress(multiply(clamp(digest(SHA512, d)), BASE)),
  d,
});

/** @type {(key: Material, message: Uint8Array) => Uint8Array} */
export const sign = ({ x, d }, message) => {
  const expanded = digest(SHA512, d);
  const nonce = hashToScalar(expanded.subarray(KEY_SIZE), message);
  const r = compress(multiply(nonce, BASE));
  return joinBytes(r, write((nonce + hashToScalar(r, x, message) * clamp(expanded)) % ORDER));
};

/** @type {(key: Material, message: Uint8Array, signature: Uint8Array) => boolean} */
export const verify = ({ x }, message, signature) => {
  const [r, s] = [signature.subarray(0, KEY_SIZE), read(signature.subarray(KEY_SIZE))];
  const point = decompress(read(x));
  if (!point || signature.length !== 2 * KEY_SIZE || s >= ORDER) return false;
  const negated = multiply(hashToScalar(r, x, message), [-point[0], point[1], 1n, -point[3]]);
  return isSameBytes(compress(add(multiply(s, BASE), negated)), r);
};

/** @type {(own: Material, other: Material) => Uint8Array} */
export const sharedSecret = ({ d }, { x }) => {
  const secret = ladder(d, BigInt.asUintN(255, read(x)));
  if (secret.some(Boolean)) return secret;
  throw opensslError('1C8000A4', 'Provider', 'failed during derivation');
};
