// Writes a time by a date pattern.

import { entryFor, remembered, table } from '../data.js';
import { literal, unquoted } from '../parts.js';
import { ZoneNames } from '../zone/names.js';
import { CYCLE, duration } from '../zone/posix.js';
import { CALENDARS, calendarTable } from './calendars.js';
import { Field, fieldOf, isNumeric, tokensOf } from './skeleton.js';

/** @typedef {import('../parts.js').Part} Part */

const TYPES = Object.keys(Field);
const WEEKDAYS = ['sun', 'mon', 'tue', 'wed', 'thu', 'fri', 'sat'];

/** @type {Record<number, string>} */
const WIDTHS = { 4: 'wide', 5: 'narrow', 6: 'short' };

/** @type {Record<number, string>} */
const ERA_WIDTHS = { 4: 'eraNames', 5: 'eraNarrow' };

const stepsOf = remembered((/** @type {string} */ pattern) =>
  tokensOf(pattern).map((run) => ({
    run,
    field: fieldOf(run),
    isNumber: isNumeric(run),
    text: literal(run[0] === "'" ? unquoted(run) : run),
  })),
);

export class DateWriter {
  #settings;
  #names;
  /** @type {ZoneNames | undefined} */
  #zoneNames;

  /** @param {import('./settings.js').Settings} settings */
  constructor(settings) {
    this.#settings = settings;
    this.#names = calendarTable(settings.source);
  }

  /**
   * The value of each `Field`. That of the zone is the time itself.
   * @param {number} time
   */
  fields(time) {
    const { calendar, zone } = this.#settings;
    const local = time + zone.at(time).offset;
    const [era, year, month, day] = CALENDARS[calendar](local);
    const date = new Date(local % CYCLE);
    const hour = date.getUTCHours();
    return [
      era,
      year,
      month,
      date.getUTCDay(),
      day,
      hour < 12 ? 0 : 1,
      hour,
      date.getUTCMinutes(),
      date.getUTCSeconds(),
      date.getUTCMilliseconds(),
      time,
    ];
  }

  /**
   * Such as "in the morning".
   * @type {(names: Record<string, string>, fields: number[], pattern: string) => string | undefined}
   */
  partOfDay(names, fields, pattern) {
    const rules = entryFor(table('day-periods'), this.#settings.locale.data) ?? {};
    const showsMore = stepsOf(pattern).some(
      ({ field }) => (field === Field.minute || field === Field.second) && fields[field] > 0,
    );
    if (fields[Field.hour] === 12 && !showsMore && rules.noon && names.noon) return names.noon;
    const now = duration(`${fields[Field.hour]}`);
    const found = Object.keys(rules).find((name) => {
      if (!rules[name]._from) return false;
      const [start, end] = [duration(rules[name]._from), duration(rules[name]._before)];
      return start < end ? now >= start && now < end : now >= start || now < end;
    });
    return found && names[found];
  }

  /** @type {(run: string, time: number) => string} */
  #zoneName(run, time) {
    const { locale, numerals, zone } = this.#settings;
    const names = (this.#zoneNames ??= new ZoneNames(locale, numerals));
    const width = run.length < 4 ? 'short' : 'long';
    if (run[0] === 'O') return names.ofOffset(zone.at(time).offset, width);
    return run[0] === 'v' ? names.generic(zone, time, width) : names.specific(zone, time, width);
  }

  /** @type {(run: string, field: number, fields: number[], pattern: string) => string} */
  #word(run, field, fields, pattern) {
    const [names, value] = [this.#names, fields[field]];
    const width = WIDTHS[run.length] ?? 'abbreviated';
    const context = run[0] === 'L' || run[0] === 'c' ? 'stand-alone' : 'format';
    if (field === Field.era) return names.eras[ERA_WIDTHS[run.length] ?? 'eraAbbr'][value];
    if (field === Field.month) return names.months[context][width][value];
    if (field === Field.weekday) return names.days[context][width][WEEKDAYS[value]];
    if (field === Field.timeZoneName) return this.#zoneName(run, value);
    const periods = names.dayPeriods.format[width];
    return (
      (run[0] === 'B' && this.partOfDay(periods, fields, pattern)) || periods[value ? 'pm' : 'am']
    );
  }

  /** @type {(run: string, value: number) => string} */
  #number(run, value) {
    const letter = run[0];
    if (letter === 'h') value = value % 12 || 12;
    else if (letter === 'K') value %= 12;
    else if (letter === 'k') value ||= 24;
    else if (letter === 'S') value = Math.floor(value / 10 ** (3 - run.length));
    else if (run === 'yy' || run === 'YY') value %= 100;
    return this.#settings.numerals.write(`${value}`.padStart(run.length, '0'));
  }

  /** @type {(pattern: string, time: number) => Part[]} */
  parts(pattern, time) {
    const fields = this.fields(time);
    return stepsOf(pattern).map(({ run, field, isNumber, text }) => {
      if (field < 0) return text;
      const value = isNumber
        ? this.#number(run, fields[field])
        : this.#word(run, field, fields, pattern);
      return { type: TYPES[field], value };
    });
  }
}
