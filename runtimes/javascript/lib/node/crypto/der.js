// The parts of ASN.1's DER that keys and signatures use.

import { joinBytes, opensslError } from './common.js';
import { fromInteger, toInteger } from './numbers.js';

export const Tag = { integer: 2, bits: 3, octets: 4, null: 5, oid: 6, sequence: 0x30, extra: 0xa0 };

/** @typedef {{tag: number, body: Uint8Array}} Element */

export const undecodable = () => opensslError('1E08010C', 'DECODER', 'unsupported');

/** @type {(tag: number, ...parts: ArrayLike<number>[]) => Uint8Array} */
export const element = (tag, ...parts) => {
  const body = joinBytes(...parts);
  const size = fromInteger(BigInt(body.length));
  return joinBytes(body.length < 0x80 ? [tag] : [tag, 0x80 | size.length], size, body);
};

/** @param {Uint8Array[]} parts */
export const sequence = (...parts) => element(Tag.sequence, ...parts);

/** @param {bigint} value */
export function integer(value) {
  const bytes = fromInteger(value);
  return element(Tag.integer, bytes[0] & 0x80 ? [0] : [], bytes);
}

/** @param {string} dotted */
export function oid(dotted) {
  const [first, second, ...rest] = dotted.split('.').map(Number);
  const arcs = [first * 40 + second, ...rest].map((arc) => {
    const digits = [arc & 0x7f];
    while ((arc >>= 7)) digits.unshift((arc & 0x7f) | 0x80);
    return digits;
  });
  return element(Tag.oid, ...arcs);
}

/** @type {(item: Element | undefined, tag: number) => Uint8Array} */
export const bodyOf = (item, tag) => {
  if (item?.tag !== tag) throw undecodable();
  return item.body;
};

/** @param {Uint8Array} bytes */
export function elementsIn(bytes) {
  /** @type {Element[]} */
  const found = [];
  for (let at = 0; at < bytes.length;) {
    const [tag, first] = bytes.subarray(at, at + 2);
    const start = at + 2 + (first & 0x80 ? first & 0x7f : 0);
    at = start + (first & 0x80 ? Number(toInteger(bytes.subarray(at + 2, start))) : first);
    if (!(at <= bytes.length)) throw undecodable();
    found.push({ tag, body: bytes.subarray(start, at) });
  }
  return found;
}

/** @param {Element | undefined} item */
export const membersOf = (item) => elementsIn(bodyOf(item, Tag.sequence));

/** @param {Uint8Array} bytes */
export const readSequence = (bytes) => membersOf(elementsIn(bytes)[0]);

/** @param {Element | undefined} item */
export const readInteger = (item) => toInteger(bodyOf(item, Tag.integer));

/** @param {Element | undefined} item */
export function readOid(item) {
  const arcs = [0];
  for (const byte of bodyOf(item, Tag.oid)) {
    arcs[arcs.length - 1] = arcs[arcs.length - 1] * 128 + (byte & 0x7f);
    if (byte < 0x80) arcs.push(0);
  }
  return [Math.floor(arcs[0] / 40), arcs[0] % 40, ...arcs.slice(1, -1)].join('.');
}
