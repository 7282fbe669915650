// Calendars: the Gregorian everywhere, and the two others that are some locale's usual one.

import { unavailable } from '../../errors.js';
import { hasFile, localeTable, remembered, table } from '../data.js';
import { CYCLE, DAY } from '../zone/posix.js';

const KNOWN = `buddhist chinese coptic dangi ethioaa ethiopic gregory hebrew indian islamic
  islamic-civil islamic-rgsa islamic-tbla islamic-umalqura iso8601 japanese persian roc`.split(
  /\s+/,
);

const BUDDHIST_LEAD = 543;
const PERSIAN_DAYS_AT_1970 = 492_268;

/** @param {number} time */
function gregorianDate(time) {
  // An offset could take a time out of the range of `Date`, but whole cycles change only the year.
  const cycles = Math.trunc(time / CYCLE);
  const date = new Date(time - cycles * CYCLE);
  return [date.getUTCFullYear() + cycles * 400, date.getUTCMonth() + 1, date.getUTCDate()];
}

/** @type {Record<string, (localTime: number) => [era: number, year: number, month: number, day: number]>} */
export const CALENDARS = {
  gregory(time) {
    const [year, month, day] = gregorianDate(time);
    return year > 0 ? [1, year, month, day] : [0, 1 - year, month, day];
  },
  buddhist(time) {
    const [year, month, day] = gregorianDate(time);
    return [0, year + BUDDHIST_LEAD, month, day];
  },
  // Eight years in 33 are leap years. Six months have 31 days, and those after them 30.
  persian(time) {
    const days = Math.floor(time / DAY) + PERSIAN_DAYS_AT_1970;
    const year = 1 + Math.floor((33 * days + 3) / 12_053);
    const day = days - 365 * (year - 1) - Math.floor((8 * year + 21) / 33);
    if (day < 186) return [0, year, Math.floor(day / 31) + 1, (day % 31) + 1];
    return [0, year, Math.floor((day - 6) / 30) + 1, ((day - 6) % 30) + 1];
  },
};

/**
 * The names and patterns of `CALENDAR/LOCALE`. Those for times of day are always the Gregorian ones.
 * @type {(source: string) => any}
 */
export const calendarTable = remembered((source) => {
  const [calendar, locale] = source.split('/');
  const usual = localeTable('gregory', locale);
  if (calendar === 'gregory') return usual;
  const { eras, months, dateFormats, dateTimeFormats } = localeTable(calendar, locale);
  const formats = { ...usual.dateTimeFormats };
  for (const kind of ['availableFormats', 'intervalFormats']) {
    const dates = Object.entries(dateTimeFormats[kind]).filter(([key]) => /^[GyMEd]+$/.test(key));
    const times = Object.entries(formats[kind]).filter(([key]) => !/^[GyMEd]+$/.test(key));
    formats[kind] = Object.fromEntries([...dates, ...times]);
  }
  return { ...usual, eras, months, dateFormats, dateTimeFormats: formats };
}, 16);

/** @type {(region: string) => string[]} */
export const calendarsOf = (region) =>
  (table('calendar-preferences')[region] ?? ['gregorian']).map((/** @type {string} */ name) =>
    name.replace('gregorian', 'gregory'),
  );

/**
 * @param {import('../service.js').Choice} locale
 * @param {import('../options.js').Options} options
 */
export function readCalendar(locale, options) {
  const asked = locale.keyword('ca', options.keyword('calendar'), (it) => KNOWN.includes(it));
  const calendar = asked ?? calendarsOf(locale.region)[0];
  if (calendar === 'gregory' || hasFile(`${calendar}/${locale.data}.json`)) return calendar;
  throw unavailable(`The ${calendar} calendar in '${locale.name}'`, "Pass calendar: 'gregory'");
}
