// `Date` in the zone that `TZ` names. The engine's own methods know only UTC.

import { loadPart } from '../../lazy.js';
import { native } from '../../native.js';
import { DAY } from './posix.js';
import { localZone } from './zones.js';

const FIELDS = 'FullYear Year Month Date Day Hours Minutes Seconds Milliseconds'.split(' ');
const LATEST = 8.64e15;

const ISO_DATE = /^(?:\d{4}|[-+]\d{6})(?:-\d\d){0,2}$/;
const NAMES_ZONE = /(?<![a-z])(?:Z|UTC?|GMT|[ECMP][SD]T|[WCE]ES?T)\b|\d:\d.*[-+]\d/i;

/** @type {Record<string, Function>} */
const inUtc = Object.fromEntries(
  Object.getOwnPropertyNames(Date.prototype).map((name) => [
    name,
    Reflect.get(Date.prototype, name),
  ]),
);
const parseInUtc = Date.parse;

let zone = localZone();

/** @param {Date} date */
const timeOf = (date) => inUtc.getTime.call(date);

/** @param {number} time */
const offsetAt = (time) => (Number.isNaN(time) ? NaN : zone.at(time).offset);

/**
 * A date whose fields in UTC are this one's local fields.
 * @param {Date} date
 */
function shifted(date) {
  const time = timeOf(date);
  return new Date(Math.max(-LATEST, Math.min(time + offsetAt(time), LATEST)));
}

/**
 * A reading that the clocks skip or repeat goes by the offset from before they changed.
 * @param {number} reading
 */
function fromLocal(reading) {
  const [before, after] = [offsetAt(reading - DAY), offsetAt(reading + DAY)];
  const isAfter =
    before !== after &&
    offsetAt(reading - before) !== before &&
    offsetAt(reading - after) === after;
  return reading - (isAfter ? after : before);
}

/** @param {unknown} value */
function parse(value) {
  const text = `${value}`;
  const time = parseInUtc(text);
  return ISO_DATE.test(text) || NAMES_ZONE.test(text.replace(/\(.*/, '')) ? time : fromLocal(time);
}

/** @param {any} value */
function toPrimitive(value) {
  if (Object(value) !== value) return value;
  if (native.className(value) === 'Date') return timeOf(value);
  if (value[Symbol.toPrimitive]) return value[Symbol.toPrimitive]('default');
  const plain = value.valueOf?.();
  return Object(plain) === plain ? `${value}` : plain;
}

/** @param {any[]} args Of `new Date`. */
function readArguments(...args) {
  if (args.length > 1) return fromLocal(Reflect.apply(Date.UTC, Date, args));
  const value = toPrimitive(args[0]);
  return typeof value === 'string' ? parse(value) : +value;
}

/** @type {(date: Date, method: string) => string} */
const describe = (date, method) => {
  const time = timeOf(date);
  if (Number.isNaN(time)) return 'Invalid Date';
  const period = zone.at(time);
  const minutes = Math.floor(Math.abs(period.offset) / 60_000);
  const offset = `${Math.floor(minutes / 60) * 100 + (minutes % 60)}`.padStart(4, '0');
  const name = loadPart('intl/date/date-time-format.js').localZoneName(period);
  const suffix = `GMT${period.offset < 0 ? '-' : '+'}${offset} (${name})`;
  return inUtc[method].call(shifted(date)).replace(/GMT.*/, suffix);
};

/** @type {Record<string, (this: Date, ...args: unknown[]) => unknown> & ThisType<Date>} */
const inZone = {
  getTimezoneOffset() {
    return 0 - Math.trunc(offsetAt(timeOf(this)) / 60_000);
  },
  toDateString() {
    return inUtc.toDateString.call(shifted(this));
  },
  toString() {
    return describe(this, 'toString');
  },
  toTimeString() {
    return describe(this, 'toTimeString');
  },
};
for (const field of FIELDS) {
  const [get, set] = [`get${field}`, `set${field}`];
  inZone[get] = function () {
    return inUtc[get].call(shifted(this));
  };
  if (field === 'Day') continue;
  inZone[set] = function (...args) {
    return inUtc.setTime.call(this, fromLocal(inUtc[set].apply(shifted(this), args)));
  };
}

/** Follows a change of `TZ`. In UTC, the engine's methods are put back, for their speed. */
export function applyLocalZone() {
  zone = localZone();
  const isUtc = zone.id === 'Etc/UTC';
  for (const name of Object.keys(inZone)) {
    Reflect.set(Date.prototype, name, (isUtc ? inUtc : inZone)[name]);
  }
  Date.parse = isUtc ? parseInUtc : parse;
  native.readDatesWith(Date, isUtc ? undefined : readArguments);
}
