// `Intl.DateTimeFormat`.

import { Numerals } from '../number/numerals.js';
import { Options, withoutUndefined } from '../options.js';
import { joined, tidied } from '../parts.js';
import { Choice, service } from '../service.js';
import { ZoneNames } from '../zone/names.js';
import { localZone } from '../zone/zones.js';
import { rangeParts } from './ranges.js';
import { componentsOf, readSettings } from './settings.js';
import { DateWriter } from './writer.js';

/** @typedef {import('../parts.js').Part} Part */

/** @param {any} value */
function toTime(value) {
  const time = new Date(value === undefined ? Date.now() : +value).getTime();
  if (Number.isNaN(time)) throw new RangeError('Invalid time value');
  return time;
}

/**
 * Node's `format` has a plain space before "AM", though its `formatToParts` has CLDR's narrow one.
 * @param {Part[]} parts
 */
const plainText = (parts) => joined(parts).replaceAll('\u202f', ' ');

/** @type {(needs: string, adds: string) => (caller: string, locales: unknown, options: unknown) => (time: number) => string} */
const formatterOf = (needs, adds) => (caller, locales, options) => {
  const settings = readSettings(locales, new Options(caller, options), needs, adds);
  const writer = new DateWriter(settings);
  return (time) => plainText(writer.parts(settings.pattern, time));
};

export const dateFormatter = formatterOf('date', 'yMd');
export const timeFormatter = formatterOf('time', 'jms');
export const dateAndTimeFormatter = formatterOf('any', 'yMdjms');

/**
 * For `Date.prototype.toString`, which uses today's names whatever the date.
 * @param {import('../zone/posix.js').Period} period
 */
export function localZoneName(period) {
  const options = new Options('Date.prototype.toString', undefined);
  const locale = new Choice(undefined, options);
  const names = new ZoneNames(locale, new Numerals(locale, options));
  return names.specific(localZone(), Date.now(), 'long', period);
}

export const DateTimeFormat = service(
  class DateTimeFormat {
    #settings;
    #writer;
    /** @param {unknown} date */
    #format = (date) => plainText(this.#parts(date));

    /** @param {unknown[]} args */
    constructor(...[locales, options]) {
      const given = new Options('Intl.DateTimeFormat', options);
      this.#settings = readSettings(locales, given, 'any', 'yMd');
      this.#writer = new DateWriter(this.#settings);
    }

    /** @param {unknown} date */
    #parts(date) {
      return this.#writer.parts(this.#settings.pattern, toTime(date));
    }

    /** @type {(start: unknown, end: unknown) => Part[] | undefined} */
    #range(start, end) {
      if (start === undefined) throw new TypeError('Invalid startDate : undefined');
      if (end === undefined) throw new TypeError('Invalid endDate : undefined');
      return rangeParts(this.#settings, this.#writer, toTime(start), toTime(end));
    }

    resolvedOptions() {
      const { locale, calendar, numerals, zone, hourCycle, dateStyle, timeStyle } = this.#settings;
      return withoutUndefined({
        locale: locale.name,
        calendar,
        numberingSystem: numerals.system,
        timeZone: zone.id?.replace(/^Etc\/(?:UTC|GMT)$/, 'UTC'),
        hourCycle,
        hour12: hourCycle && hourCycle < 'h2',
        ...(dateStyle || timeStyle
          ? { dateStyle, timeStyle }
          : componentsOf(this.#settings.pattern)),
      });
    }

    /** @param {unknown} date */
    formatToParts(date) {
      return tidied(this.#parts(date));
    }

    get format() {
      return this.#format;
    }

    /** @type {(start: unknown, end: unknown) => string} */
    formatRange(start, end) {
      const parts = this.#range(start, end);
      return parts ? joined(parts) : this.#format(start);
    }

    /** @type {(start: unknown, end: unknown) => Part[]} */
    formatRangeToParts(start, end) {
      const parts = this.#range(start, end) ?? this.#parts(start);
      return tidied(parts.map((part) => ({ ...part, source: part.source ?? 'shared' })));
    }
  },
  { callable: true },
);
