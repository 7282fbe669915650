// ECDSA and ECDH, on the prime curves of SEC 2.

import { unavailable } from '../../errors.js';
import { joinBytes } from './common.js';
import { bitLength, fromInteger, inverse, mod, power, randomBelow, toInteger } from './numbers.js';

/** @import { Material } from './key-object.js' */

/** @typedef {{x: bigint, y: bigint}} Point */
/** @typedef {{name: string, jwk: string, oid: string, size: number, p: bigint, a: bigint, b: bigint, order: bigint} & Point} Curve */
/** @typedef {[bigint, bigint, bigint]} Jacobian */

/** @type {Curve[]} */
export const CURVES = [
  {
    name: 'prime256v1',
    jwk: 'P-256',
    oid: '1.2.840.10045.3.1.7',
    size: 32,
    p: 2n ** 256n - 2n ** 224n + 2n ** 192n + 2n ** 96n - 1n,
    a: -3n,
    b: 0x5ac635d8aa3a93e7b3ebbd55769886bc651d06b0cc53b0f63bce3c3e27d2604bn,
    order: 0xffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632551n,
    x: 0x6b17d1f2e12c4247f8bce6e563a440f277037d812deb33a0f4a13945d898c296n,
    y: 0x4fe342e2fe1a7f9b8ee7eb4a7c0f9e162bce33576b315ececbb6406837bf51f5n,
  },
  {
    name: 'secp256k1',
    jwk: 'secp256k1',
    oid: '1.3.132.0.10',
    size: 32,
    p: 2n ** 256n - 2n ** 32n - 977n,
    a: 0n,
    b: 0x7n,
    order: 0xfffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364141n,
    x: 0x79be667ef9dcbbac55a06295ce870b07029bfcdb2dce28d959f2815b16f81798n,
    y: 0x483ada7726a3c4655da4fbfc0e1108a8fd17b448a68554199c47d08ffb10d4b8n,
  },
  {
    name: 'secp384r1',
    jwk: 'P-384',
    oid: '1.3.132.0.34',
    size: 48,
    p: 2n ** 384n - 2n ** 128n - 2n ** 96n + 2n ** 32n - 1n,
    a: -3n,
    b: 0xb3312fa7e23ee7e4988e056be3f82d19181d9c6efe8141120314088f5013875ac656398d8a2ed19d2a85c8edd3ec2aefn,
    order:
      0xffffffffffffffffffffffffffffffffffffffffffffffffc7634d81f4372ddf581a0db248b0a77aecec196accc52973n,
    x: 0xaa87ca22be8b05378eb1c71ef320ad746e1d3b628ba79b9859f741e082542a385502f25dbf55296c3a545e3872760ab7n,
    y: 0x3617de4a96262c6f5d9e98bf9292dc29f8f41dbd289a147ce9da3113b5f0b8c00a60b1ce1d7e819d7a431d7c90ea0e5fn,
  },
  {
    name: 'secp521r1',
    jwk: 'P-521',
    oid: '1.3.132.0.35',
    size: 66,
    p: 2n ** 521n - 1n,
    a: -3n,
    b: 0x51953eb9618e1c9a1f929a21a0b68540eea2da725b99b315f3b8b489918ef109e156193951ec7e937b1652c0bd3bb1bf073573df883d2c34f1ef451fd46b503f00n,
    order:
      0x1fffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffa51868783bf2f966b7fcc0148f709a5d03bb5c9b8899c47aebb6fb71e91386409n,
    x: 0xc6858e06b70404e9cd9e3ecb662395b4429c648139053fb521f828af606b4d3dbaa14b5e77efe75928fe1dc127a2ffa8de3348b3c1856a429bf97e7e31c2e5bd66n,
    y: 0x11839296a789a3bc0045c8a5fb42c7d1bd998f54449579b446817afbd17273e662c97ee72995ef42640c550b9013fad0761353c7086a272c24088be94769fd16650n,
  },
];

/** @param {string} label Its name in OpenSSL or JWK, or its OID. */
export function findCurve(label) {
  const found = CURVES.find(({ name, jwk, oid }) => [name, jwk, oid].includes(label));
  if (found) return found;
  throw unavailable(
    `The curve ${label}`,
    `The curves are: ${CURVES.map(({ name }) => name).join(', ')}`,
  );
}

/** @type {(curve: Curve, point: Jacobian) => Jacobian} */
const double = ({ p, a }, [x, y, z]) => {
  const [yy, zz] = [(y * y) % p, (z * z) % p];
  const s = (4n * x * yy) % p;
  const m = (3n * x * x + a * zz * zz) % p;
  const nextX = (m * m - 2n * s) % p;
  return [nextX, (m * (s - nextX) - 8n * yy * yy) % p, (2n * y * z) % p];
};

/** @type {(curve: Curve, sum: Jacobian, point: Point) => Jacobian} */
const add = (curve, [x, y, z], point) => {
  if (z === 0n) return [point.x, point.y, 1n];
  const { p } = curve;
  const zz = (z * z) % p;
  const h = (point.x * zz - x) % p;
  const r = (point.y * zz * z - y) % p;
  if (h === 0n && r === 0n) return double(curve, [x, y, z]);
  const hh = (h * h) % p;
  const [hhh, v] = [(h * hh) % p, (x * hh) % p];
  const nextX = (r * r - hhh - 2n * v) % p;
  return [nextX, (r * (v - nextX) - y * hhh) % p, (z * h) % p];
};

/**
 * The sum of the multiples, which is (0, 0) for the point at infinity.
 * @type {(curve: Curve, ...terms: [bigint, Point][]) => Point}
 */
const combine = (curve, ...terms) => {
  const length = bitLength(curve.order);
  const digits = terms.map(([factor]) => factor.toString(2).padStart(length, '0'));
  /** @type {Jacobian} */
  let sum = [0n, 1n, 0n];
  for (let bit = 0; bit < length; bit++) {
    sum = double(curve, sum);
    for (let i = 0; i < terms.length; i++) {
      if (digits[i][bit] === '1') sum = add(curve, sum, terms[i][1]);
    }
  }
  const scale = inverse(sum[2], curve.p);
  return { x: mod(sum[0] * scale ** 2n, curve.p), y: mod(sum[1] * scale ** 3n, curve.p) };
};

/**
 * Gives undefined if `d` is out of range.
 * @type {(curve: Curve, d?: bigint) => Material | undefined}
 */
export const privateKey = (curve, d = randomBelow(curve.order)) =>
  d > 0n && d < curve.order ? { kind: 'ec', curve, ...combine(curve, [d, curve]), d } : undefined;

/** @type {(key: Material, format?: string) => Uint8Array} */
export const encodePoint = ({ curve, x, y }, format) => {
  const parity = Number(y & 1n);
  const [xBytes, yBytes] = [x, y].map((value) => fromInteger(value, curve.size));
  if (format === 'compressed') return joinBytes([2 + parity], xBytes);
  return joinBytes([format === 'hybrid' ? 6 + parity : 4], xBytes, yBytes);
};

/**
 * Gives undefined unless the bytes are a point of the curve.
 * @type {(curve: Curve, bytes: Uint8Array) => Material | undefined}
 */
export const decodePoint = (curve, bytes) => {
  const { p, a, b, size } = curve;
  const isCompressed = bytes[0] === 2 || bytes[0] === 3;
  if (!isCompressed && ![4, 6, 7].includes(bytes[0])) return undefined;
  if (bytes.length !== 1 + (isCompressed ? size : 2 * size)) return undefined;
  const x = toInteger(bytes.subarray(1, 1 + size));
  const square = mod(x ** 3n + a * x + b, p);
  let y = isCompressed ? power(square, (p + 1n) / 4n, p) : toInteger(bytes.subarray(1 + size));
  if (isCompressed && Number(y & 1n) !== bytes[0] - 2) y = p - y;
  return x < p && y < p && (y * y) % p === square ? { kind: 'ec', curve, x, y } : undefined;
};

/** @type {(hashed: Uint8Array, order: bigint) => bigint} */
const truncated = (hashed, order) =>
  toInteger(hashed) >> BigInt(Math.max(hashed.length * 8 - bitLength(order), 0));

/** @type {(key: Material, hashed: Uint8Array) => bigint[]} */
export const sign = (key, hashed) => {
  const { order } = /** @type {Curve} */ (key.curve);
  const nonce = randomBelow(order);
  const r = combine(key.curve, [nonce, key.curve]).x % order;
  const s = (inverse(nonce, order) * (truncated(hashed, order) + r * key.d)) % order;
  return r && s ? [r, s] : sign(key, hashed);
};

/** @type {(key: Material, hashed: Uint8Array, signature: bigint[]) => boolean} */
export const verify = ({ curve, x, y }, hashed, [r, s]) => {
  const { order } = /** @type {Curve} */ (curve);
  if (!(r > 0n && r < order && s > 0n && s < order)) return false;
  const scale = inverse(s, order);
  const first = (truncated(hashed, order) * scale) % order;
  return combine(curve, [first, curve], [(r * scale) % order, { x, y }]).x % order === r;
};

/** @type {(own: Material, other: Material) => Uint8Array} */
export const sharedSecret = ({ curve, d }, { x, y }) =>
  fromInteger(combine(curve, [d, { x, y }]).x, curve.size);
