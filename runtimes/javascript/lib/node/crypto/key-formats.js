// Asymmetric keys as DER (SPKI, PKCS #1, PKCS #8 and SEC 1) and as JWK.

import { codedError, unavailable } from '../../errors.js';
import { decode, encode } from '../encodings.js';
import { Cipheriv, Decipheriv, getCipherInfo } from './cipher.js';
import { joinBytes } from './common.js';
import * as curve25519 from './curve25519.js';
import * as curves from './curves.js';
import {
  bodyOf,
  element,
  elementsIn,
  integer,
  membersOf,
  oid,
  readInteger,
  readOid,
  readSequence,
  sequence,
  Tag,
  undecodable,
} from './der.js';
import { pbkdf2Sync } from './derive.js';
import { fromInteger, toInteger } from './numbers.js';
import { randomBytes } from './random.js';

/** @import { Element } from './der.js' */
/** @import { Material } from './key-object.js' */

/** @type {Record<string, string>} */
const OIDS = {
  rsa: '1.2.840.113549.1.1.1',
  ec: '1.2.840.10045.2.1',
  ed25519: '1.3.101.112',
  x25519: '1.3.101.110',
  pbes2: '1.2.840.113549.1.5.13',
  pbkdf2: '1.2.840.113549.1.5.12',
  sha1: '1.2.840.113549.2.7',
  sha256: '1.2.840.113549.2.9',
  sha512: '1.2.840.113549.2.11',
  'aes-128-cbc': '2.16.840.1.101.3.4.1.2',
  'aes-192-cbc': '2.16.840.1.101.3.4.1.22',
  'aes-256-cbc': '2.16.840.1.101.3.4.1.42',
};
const RSA_FIELDS = ['n', 'e', 'd', 'p', 'q', 'dp', 'dq', 'qi'];
const PASSPHRASE_ROUNDS = 2048;

/** @param {Element | undefined} item */
function nameOf(item) {
  const dotted = readOid(item);
  const name = Object.keys(OIDS).find((each) => OIDS[each] === dotted);
  if (name) return name;
  throw unavailable(`The algorithm ${dotted}`, 'Keys may be RSA, EC, Ed25519 or X25519');
}

/** @type {(key: Material | undefined) => Material} */
const valid = (key) => {
  if (key) return key;
  throw undecodable();
};

/** @param {Material} key */
const identifier = ({ kind, curve }) =>
  sequence(
    oid(OIDS[kind]),
    ...(kind === 'rsa' ? [element(Tag.null)] : curve ? [oid(curve.oid)] : []),
  );

/** @type {(key: Material) => Uint8Array} */
export const publicBytes = (key) => {
  if (key.kind === 'rsa') return sequence(integer(key.n), integer(key.e));
  return key.kind === 'ec' ? curves.encodePoint(key) : key.x;
};

/** @type {(key: Material, namesCurve: boolean) => Uint8Array} */
const privateBytes = (key, namesCurve) => {
  if (key.kind === 'rsa') return sequence(integer(0n), ...RSA_FIELDS.map((it) => integer(key[it])));
  if (key.kind !== 'ec') return element(Tag.octets, key.d);
  return sequence(
    integer(1n),
    element(Tag.octets, fromInteger(key.d, key.curve.size)),
    ...(namesCurve ? [element(Tag.extra, oid(key.curve.oid))] : []),
    element(Tag.extra + 1, element(Tag.bits, [0], publicBytes(key))),
  );
};

/** @type {(key: Material, type: string) => Uint8Array} */
export const toDer = (key, type) => {
  if (type === 'spki') return sequence(identifier(key), element(Tag.bits, [0], publicBytes(key)));
  if (type !== 'pkcs8') return key.d === undefined ? publicBytes(key) : privateBytes(key, true);
  return sequence(integer(0n), identifier(key), element(Tag.octets, privateBytes(key, false)));
};

/** @param {Element[]} numbers */
const readRsa = (numbers) => ({
  kind: 'rsa',
  ...Object.fromEntries(numbers.map((item, index) => [RSA_FIELDS[index], readInteger(item)])),
});

/** @type {(members: Element[], curveName: Element | undefined) => Material} */
const readEc = (members, curveName) => {
  const curve = curves.findCurve(
    readOid(curveName ?? elementsIn(bodyOf(members[2], Tag.extra))[0]),
  );
  return valid(curves.privateKey(curve, toInteger(bodyOf(members[1], Tag.octets))));
};

/** @type {(kind: string, bytes: Uint8Array, isPrivate: boolean) => Material} */
export const read25519 = (kind, bytes, isPrivate) => {
  if (bytes.length !== curve25519.KEY_SIZE) throw undecodable();
  return isPrivate ? curve25519.privateKey(kind, bytes.slice()) : { kind, x: bytes.slice() };
};

/** @type {(members: Element[]) => Material} */
const readSpki = ([algorithm, bits]) => {
  const [id, curveName] = membersOf(algorithm);
  const [kind, bytes] = [nameOf(id), bodyOf(bits, Tag.bits).subarray(1)];
  if (kind === 'rsa') return readRsa(readSequence(bytes));
  if (kind !== 'ec') return read25519(kind, bytes, false);
  return valid(curves.decodePoint(curves.findCurve(readOid(curveName)), bytes));
};

/** @type {(members: Element[]) => Material} */
const readPkcs8 = ([, algorithm, contents]) => {
  const [id, curveName] = membersOf(algorithm);
  const [kind, bytes] = [nameOf(id), bodyOf(contents, Tag.octets)];
  if (kind === 'rsa') return readRsa(readSequence(bytes).slice(1, 9));
  if (kind === 'ec') return readEc(readSequence(bytes), curveName);
  return read25519(kind, bodyOf(elementsIn(bytes)[0], Tag.octets), true);
};

/** @type {(cipher: any, bytes: Uint8Array) => Uint8Array} */
const through = (cipher, bytes) => joinBytes(cipher.update(bytes), cipher.final());

/** @type {(der: Uint8Array, cipher: string, passphrase: unknown) => Uint8Array} */
export const lock = (der, cipher, passphrase) => {
  const info = getCipherInfo(cipher);
  if (info?.mode !== 'cbc') throw unavailable(`Encrypting a key with ${cipher}`, 'Use aes-256-cbc');
  const [salt, iv] = [randomBytes(8), randomBytes(16)];
  const key = pbkdf2Sync(passphrase, salt, PASSPHRASE_ROUNDS, info.keyLength, 'sha256');
  const hash = sequence(oid(OIDS.sha256), element(Tag.null));
  const settings = sequence(element(Tag.octets, salt), integer(BigInt(PASSPHRASE_ROUNDS)), hash);
  const scheme = sequence(
    sequence(oid(OIDS.pbkdf2), settings),
    sequence(oid(OIDS[info.name]), element(Tag.octets, iv)),
  );
  const locked = through(new Cipheriv(cipher, key, iv), der);
  return sequence(sequence(oid(OIDS.pbes2), scheme), element(Tag.octets, locked));
};

/** @type {(members: Element[], passphrase: unknown) => Uint8Array} */
const unlock = ([algorithm, contents], passphrase) => {
  if (passphrase === undefined) {
    throw codedError(TypeError, 'ERR_MISSING_PASSPHRASE', 'Passphrase required for encrypted key');
  }
  const [id, scheme] = membersOf(algorithm);
  nameOf(id);
  const [[derivation, settings], [cipherId, iv]] = membersOf(scheme).map(membersOf);
  nameOf(derivation);
  const [salt, rounds, ...rest] = membersOf(settings);
  const hashId = rest.find(({ tag }) => tag === Tag.sequence);
  const [cipher, hash] = [nameOf(cipherId), hashId ? nameOf(membersOf(hashId)[0]) : 'sha1'];
  const size = getCipherInfo(cipher)?.keyLength ?? 0;
  const key = pbkdf2Sync(passphrase, salt.body, Number(readInteger(rounds)), size, hash);
  return through(new Decipheriv(cipher, key, iv.body), contents.body);
};

/**
 * Each structure, a certificate's too, is told from the others by the types of its members.
 * @type {(der: Uint8Array, passphrase?: unknown) => Material}
 */
export const fromDer = (der, passphrase) => {
  const members = readSequence(der);
  const [first, second] = members.map(({ tag }) => tag);
  if (first === Tag.integer) {
    if (second === Tag.sequence) return readPkcs8(members);
    if (second === Tag.octets) return readEc(members, undefined);
    if (members.length !== 2 && members.length !== 9) throw undecodable();
    return readRsa(members.length === 2 ? members : members.slice(1));
  }
  if (second === Tag.octets) return fromDer(unlock(members, passphrase));
  if (second !== Tag.sequence) return readSpki(members);
  const fields = membersOf(members[0]);
  return readSpki(membersOf(fields[fields[0]?.tag === Tag.extra ? 6 : 5]));
};

/** @param {Material} key */
export function toJwk(key) {
  /** @param {string[]} names */
  const fields = (names) =>
    Object.fromEntries(
      names
        .filter((name) => key[name] !== undefined)
        .map((name) => {
          const value = key[name];
          const bytes = typeof value === 'bigint' ? fromInteger(value, key.curve?.size) : value;
          return [name, decode(bytes, 'base64url')];
        }),
    );
  if (key.kind === 'rsa') return { kty: 'RSA', ...fields(RSA_FIELDS) };
  if (key.kind === 'ec')
    return { kty: 'EC', ...fields(['x', 'y']), crv: key.curve.jwk, ...fields(['d']) };
  return { crv: key.kind === 'x25519' ? 'X25519' : 'Ed25519', ...fields(['d', 'x']), kty: 'OKP' };
}

/** @type {(jwk: any) => Material} */
export const fromJwk = (jwk) => {
  const invalid = () => codedError(TypeError, 'ERR_CRYPTO_INVALID_JWK', 'Invalid JWK data');
  /** @param {string} name */
  const field = (name) => {
    if (typeof jwk[name] === 'string') return encode(jwk[name], 'base64url');
    throw invalid();
  };
  const isPrivate = jwk.d !== undefined;
  if (jwk.kty === 'RSA') {
    const names = RSA_FIELDS.slice(0, isPrivate ? undefined : 2);
    return { kind: 'rsa', ...Object.fromEntries(names.map((it) => [it, toInteger(field(it))])) };
  }
  if (jwk.kty === 'OKP') {
    if (!/^(?:Ed|X)25519$/.test(jwk.crv)) throw unavailable(`The curve ${jwk.crv}`);
    return read25519(jwk.crv.toLowerCase(), field(isPrivate ? 'd' : 'x'), isPrivate);
  }
  if (jwk.kty !== 'EC') throw invalid();
  const curve = curves.findCurve(jwk.crv);
  const key = isPrivate
    ? curves.privateKey(curve, toInteger(field('d')))
    : curves.decodePoint(curve, joinBytes([4], field('x'), field('y')));
  if (key) return key;
  throw invalid();
};
