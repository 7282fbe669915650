// What a locale calls a time zone.

import { localeTable, remembered, table } from '../data.js';
import { fill } from '../parts.js';
import { DAY, duration } from './posix.js';
import { findZone, zoneList } from './zones.js';

/** @typedef {import('./zones.js').Zone} Zone */
/** @typedef {import('./posix.js').Period} Period */

/** @type {(tree: any, id?: string) => any} */
const under = (tree, id) => id?.split('/').reduce((node, name) => node?.[name], tree);

/** @param {string} text Such as `1983-10-30 12:00`, in UTC. */
const instant = (text) => {
  const [year, month, ...others] = text.split(/\D/).map(Number);
  return Date.UTC(year, month - 1, ...others);
};

/** CLDR's groups are older than the zones' rules, and may be wrong from this time on. */
const GROUPS_DATE = Date.UTC(2026, 0);

/** The zone that sets a group's clocks for a region, by `GROUP REGION`. */
const modelZone = remembered((/** @type {string} */ key) => {
  const [group, region] = key.split(' ');
  /** @type {Record<string, string>[]} */
  const models = table('metazones').metazones.map((/** @type {any} */ it) => it.mapZone);
  const [local, general] = [region, '001'].map((territory) =>
    models.find((it) => it._other === group && it._territory === territory),
  );
  return findZone((local ?? general)?._type ?? 'UTC');
});

/** @type {(zone: Zone | undefined, time: number) => number} */
const winterOffset = (zone, time) =>
  Math.min(...[0, 120, 240].map((days) => zone?.at(time + days * DAY).offset ?? NaN));

/**
 * The group of zones, such as `Europe_Central`, that one belongs to at some time.
 * @type {(zone: Zone, time: number) => Record<string, string> | undefined}
 */
const metazoneOf = (zone, time) => {
  /** @type {any[]} */
  const uses = under(table('metazones').metazoneInfo.timezone, zone.id) ?? [];
  const use = uses
    .map((it) => it.usesMetazone)
    .find(
      ({ _from = '1970-01-01', _to }) => time >= instant(_from) && !(_to && time >= instant(_to)),
    );
  if (!use || time < GROUPS_DATE || zone.at(time).isDaylight) return use;
  const hasLeft = zone.at(time).offset !== winterOffset(modelZone(`${use._mzone} 001`), time);
  return hasLeft ? undefined : use;
};

export class ZoneNames {
  #locale;
  #numerals;
  #names;

  /**
   * @param {import('../service.js').Choice} locale
   * @param {{write: (ascii: string) => string}} numerals
   */
  constructor(locale, numerals) {
    this.#locale = locale;
    this.#numerals = numerals;
    this.#names = localeTable('zone-names', locale.data);
  }

  /** @type {(offset: number, width: string) => string} */
  ofOffset(offset, width) {
    const { hourFormat, gmtFormat } = this.#names;
    const total = Math.abs(offset) / 1000;
    const [hours, minutes, seconds] = [total / 3600, (total / 60) % 60, total % 60].map(Math.floor);
    /** @param {number} number */
    const two = (number) => `${number}`.padStart(2, '0');
    const [, sign, separator, after] = /** @type {string[]} */ (
      /^(.*?)H+(.*?)(?:mm(.*))?$/.exec(hourFormat.split(';')[offset < 0 ? 1 : 0])
    );
    let text = sign + (width === 'long' ? two(hours) : hours);
    if (width === 'long' || minutes || seconds) {
      text += separator + two(minutes) + (seconds ? separator + two(seconds) : '') + (after ?? '');
    }
    return fill(gmtFormat, this.#numerals.write(text));
  }

  /** @type {(zone: Zone, time: number, width: string, kind: string) => string | undefined} */
  #named(zone, time, width, kind) {
    const group = metazoneOf(zone, time)?._mzone ?? '';
    const name =
      under(this.#names.zone, zone.id)?.[width]?.[kind] ??
      this.#names.metazone?.[group]?.[width]?.[kind];
    return name === '∅∅∅' ? undefined : name;
  }

  /**
   * Such as "Pacific Daylight Time".
   * @type {(zone: Zone, time: number, width: string, period?: Period) => string}
   */
  specific(zone, time, width, period = zone.at(time)) {
    const daylightOffset = metazoneOf(zone, time)?._dstOffset;
    const isDaylight = daylightOffset
      ? period.offset === duration(daylightOffset)
      : period.isDaylight;
    const name = this.#named(zone, time, width, isDaylight ? 'daylight' : 'standard');
    return name ?? this.ofOffset(period.offset, width);
  }

  /**
   * Such as "Pacific Time".
   * @type {(zone: Zone, time: number, width: string) => string}
   */
  generic(zone, time, width) {
    const { id = '', region } = zone;
    if (id === 'Etc/UTC') return this.ofOffset(0, width);
    const { offset } = zone.at(time);
    const shifts = [-184, -92, 0, 92, 184].some((days) => zone.at(time + days * DAY).isDaylight);
    const standard = !shifts && this.#named(zone, time, width, 'standard');
    if (standard) return standard;
    if (!region) return this.ofOffset(offset, width);

    const country = localeTable('regions', this.#locale.data)[region] ?? region;
    const city =
      under(this.#names.zone, id)?.exemplarCity ?? id.replace(/.*\//, '').replaceAll('_', ' ');
    const name = this.#named(zone, time, width, 'generic');
    if (name) {
      const group = metazoneOf(zone, time)?._mzone;
      if (!group || modelZone(`${group} ${this.#locale.region}`)?.at(time).offset === offset)
        return name;
      const place = modelZone(`${group} ${region}`)?.id === id ? country : city;
      return fill(this.#names.fallbackFormat, place, name);
    }
    const standsForCountry =
      table('primary-zones')[region] === id ||
      zoneList().filter((other) => other.region === region).length === 1;
    return fill(this.#names.regionFormat, standsForCountry ? country : city);
  }
}
