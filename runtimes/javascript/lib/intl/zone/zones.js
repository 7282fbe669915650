// Time zones: their names in the IANA database, and their offsets at any time.

import { hasFile, own, readBinary, remembered, table } from '../data.js';
import { settings } from '../settings.js';
import { parsePosix } from './posix.js';

/** @typedef {import('./posix.js').Period} Period */

/**
 * `id` is CLDR's name for it. One that `TZ` gives by a rule has none.
 * @typedef {{id?: string, region?: string, at: (time: number) => Period}} Zone
 */

const NO_OFFSET = { offset: 0, isDaylight: false };

/** @type {Zone} */
const UTC = { id: 'Etc/UTC', at: () => NO_OFFSET };

/** Names that ICU accepts beyond IANA's. */
const ABBREVIATIONS = {
  act: 'Australia/Darwin',
  aet: 'Australia/Sydney',
  art: 'Africa/Cairo',
  ast: 'America/Anchorage',
  bet: 'America/Sao_Paulo',
  bst: 'Asia/Dhaka',
  cat: 'Africa/Maputo',
  cst: 'America/Chicago',
  eat: 'Africa/Nairobi',
  ect: 'Europe/Paris',
  ist: 'Asia/Calcutta',
  jst: 'Asia/Tokyo',
  nst: 'Pacific/Auckland',
  pst: 'America/Los_Angeles',
};

/**
 * Every zone's names, the first of which is its `id`, and its country.
 * @type {(key: void) => {names: string, region?: string}[]}
 */
export const zoneList = remembered(() =>
  Object.entries(table('zone-ids')).flatMap(([key, { _alias, _region }]) => {
    if (!_alias || key === 'unk') return [];
    const region = _alias.startsWith('Etc/')
      ? undefined
      : (_region ?? key.slice(0, 2).toUpperCase());
    return { names: _alias, region };
  }),
);

/**
 * Reads the 64-bit half of a TZif file (RFC 8536).
 * @type {(file: DataView) => Zone['at']}
 */
const readRules = (file) => {
  /** @param {number} header */
  const counts = (header) => [0, 1, 2, 3, 4, 5].map((at) => file.getUint32(header + 20 + at * 4));
  /** @type {(header: number, timeSize: number) => number} */
  const endOf = (header, timeSize) => {
    const sizes = [1, 1, timeSize + 4, timeSize + 1, 6, 1];
    return counts(header).reduce((sum, count, at) => sum + count * sizes[at], header + 44);
  };
  const header = endOf(0, 4);
  const [count, first, footer] = [counts(header)[3], header + 44, endOf(header, 8) + 1];
  /** @param {number} type */
  const period = (type) => ({
    offset: file.getInt32(first + count * 9 + type * 6) * 1000,
    isDaylight: file.getUint8(first + count * 9 + type * 6 + 4) > 0,
  });
  const times = Array.from({ length: count }, (_, at) => file.getBigInt64(first + at * 8));
  const starts = times.map((seconds) => Number(seconds) * 1000);
  const periods = [
    period(0),
    ...starts.map((_, at) => period(file.getUint8(first + count * 8 + at))),
  ];
  const rule = new Uint8Array(file.buffer, file.byteOffset + footer, file.byteLength - footer - 1);
  const afterLast = parsePosix(String.fromCharCode(...rule));
  return (time) => {
    let [low, high] = [0, count];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (starts[middle] <= time) low = middle + 1;
      else high = middle;
    }
    return low === count && afterLast ? afterLast(time) : periods[low];
  };
};

/** @type {(name: string) => Zone | undefined} */
export const findZone = remembered((name) => {
  if (name === 'UTC') return UTC;
  const wanted = ` ${own(ABBREVIATIONS, name.toLowerCase()) ?? name} `.toLowerCase();
  const found = zoneList().find(({ names }) => ` ${names} `.toLowerCase().includes(wanted));
  if (!found || name.includes(' ')) return undefined;
  const [id] = found.names.split(' ');
  if (!hasFile(`zoneinfo/${id}`)) return undefined;
  return { id, region: found.region, at: readRules(readBinary(`zoneinfo/${id}`)) };
});

/** As on Linux, a value that means nothing means UTC. */
const zoneOfVariable = remembered((/** @type {string} */ value) => {
  const name = value.replace(/^:?(?:\/.*\/zoneinfo\/)?/, '');
  return findZone(name) ?? /** @type {Zone} */ ({ at: parsePosix(name) ?? UTC.at });
});

export const localZone = () => zoneOfVariable(settings.timeZone ?? 'UTC');
