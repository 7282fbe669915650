// The options of `Intl.DateTimeFormat`, and the pattern that they come to.

import { table } from '../data.js';
import { Numerals } from '../number/numerals.js';
import { WIDTHS } from '../options.js';
import { Choice } from '../service.js';
import { findZone, localZone } from '../zone/zones.js';
import { calendarTable, readCalendar } from './calendars.js';
import { bestPattern, dateWithTime, patternText } from './patterns.js';
import { Field, mapFields, skeletonOf } from './skeleton.js';

/** @typedef {import('../options.js').Options} Options */
/** @typedef {ReturnType<typeof readSettings>} Settings */

const STYLES = ['full', 'long', 'medium', 'short'];

/** @type {Record<string, string>} */
const HOUR_LETTERS = { h11: 'K', h12: 'h', h23: 'H', h24: 'k' };

/** @param {string} letter */
const numbers = (letter) => ({ numeric: letter, '2-digit': letter.repeat(2) });

/** @param {string} letter */
const words = (letter) => ({ short: letter, long: letter.repeat(4), narrow: letter.repeat(5) });

/**
 * The letters for each value of each option. `j` is the locale's own hour.
 * @type {Record<string, Record<string, string>>}
 */
const COMPONENTS = {
  weekday: words('E'),
  era: words('G'),
  year: numbers('y'),
  month: { ...numbers('M'), ...words('M'), short: 'MMM' },
  day: numbers('d'),
  dayPeriod: words('B'),
  hour: numbers('j'),
  minute: numbers('m'),
  second: numbers('s'),
  timeZoneName: {
    short: 'z',
    long: 'zzzz',
    shortOffset: 'O',
    longOffset: 'OOOO',
    shortGeneric: 'v',
    longGeneric: 'vvvv',
  },
};

/** @param {string} [run] */
const cycleOf = (run) => Object.keys(HOUR_LETTERS).find((it) => HOUR_LETTERS[it] === run?.[0]);

/** @type {(language: string, region: string) => string} */
export const usualHourCycle = (language, region) => {
  const cycles = table('hour-cycles');
  return cycleOf((cycles[`${language}-${region}`] ?? cycles[region])?._preferred) ?? 'h23';
};

/** @type {(locale: Choice, options: Options) => string} */
const readHourCycle = (locale, options) => {
  const isTwelve = options.flag('hour12');
  const asked = options.choice('hourCycle', Object.keys(HOUR_LETTERS));
  const usual = usualHourCycle(locale.tag.language, locale.region);
  if (isTwelve === undefined) {
    return locale.keyword('hc', asked, (it) => Object.hasOwn(HOUR_LETTERS, it)) ?? usual;
  }
  // So Node 20 shows midnight as 24:00 for en-US with hour12: false.
  if (usual === 'h11' || usual === 'h23') return isTwelve ? 'h11' : 'h23';
  return isTwelve ? 'h12' : 'h24';
};

/** @param {Options} options */
function readZone(options) {
  const name = options.text('timeZone');
  const zone = name === undefined ? localZone() : findZone(name);
  if (!zone) throw new RangeError(`Invalid time zone specified: ${name}`);
  return zone;
}

/** @type {(options: Options, needs: string, adds: string) => string} */
const readSkeleton = (options, needs, adds) => {
  let skeleton = '';
  for (const [name, runs] of Object.entries(COMPONENTS)) {
    skeleton += runs[options.choice(name, Object.keys(runs), '')] ?? '';
  }
  skeleton += 'S'.repeat(options.integer('fractionalSecondDigits', 1, 3) ?? 0);
  const showsEnough = { date: /[EyMd]/, time: /[BjmsS]/ }[needs] ?? /[EyMdBjmsS]/;
  if (showsEnough.test(skeleton)) return skeleton;
  return skeleton + [...adds].filter((letter) => !skeleton.includes(letter)).join('');
};

/** @type {(options: Options, needs: string) => {dateStyle?: string, timeStyle?: string}} */
const readStyles = (options, needs) => {
  const [dateStyle, timeStyle] = ['dateStyle', 'timeStyle'].map((it) => options.choice(it, STYLES));
  if (!dateStyle && !timeStyle) return {};
  const names = [...Object.keys(COMPONENTS), 'fractionalSecondDigits'];
  const clash = names.find((name) => options.given[name] !== undefined);
  if (clash) {
    const style = dateStyle ? 'dateStyle' : 'timeStyle';
    throw new TypeError(`Can't set option ${clash} when ${style} is used`);
  }
  if (needs === 'date' && timeStyle) throw new TypeError('Invalid option : timeStyle');
  if (needs === 'time' && dateStyle) throw new TypeError('Invalid option : dateStyle');
  return { dateStyle, timeStyle };
};

/**
 * @param {unknown} locales
 * @param {Options} options
 * @param {string} needs Unless the options show some `date`, `time` or `any`, then…
 * @param {string} adds …these letters are added.
 */
export function readSettings(locales, options, needs, adds) {
  const locale = new Choice(locales, options);
  const calendar = readCalendar(locale, options);
  const numerals = new Numerals(locale, options);
  const cycle = readHourCycle(locale, options);
  const zone = readZone(options);
  let skeleton = readSkeleton(options, needs, adds);
  options.choice('formatMatcher', ['best fit', 'basic']);
  const { dateStyle, timeStyle } = readStyles(options, needs);

  const source = `${calendar}/${locale.data}`;
  let pattern = '';
  if (dateStyle || timeStyle) {
    const { dateFormats, timeFormats } = calendarTable(source);
    const date = dateStyle ? patternText(dateFormats[dateStyle]) : '';
    const time = timeStyle ? patternText(timeFormats[timeStyle]) : '';
    pattern = dateStyle && time ? dateWithTime(source, dateStyle, date, time) : date || time;
    const runs = skeletonOf(pattern);
    skeleton = runs.join('');
    if (time && cycleOf(runs[Field.hour]) !== cycle) {
      [pattern, skeleton] = ['', skeleton.replace(/[abB]/g, '').replace(/[hHkK]/g, 'j')];
    }
  }
  const letter = HOUR_LETTERS[cycle];
  skeleton = skeleton.replaceAll('j', letter);
  pattern ||= bestPattern(source, skeleton, numerals.symbols.decimal, true);
  pattern = mapFields(pattern, (run, field) =>
    field === Field.hour ? letter.repeat(run.length) : run,
  );
  const hourCycle = skeleton.includes(letter) ? cycle : undefined;
  return { locale, calendar, source, numerals, zone, hourCycle, dateStyle, timeStyle, pattern };
}

/**
 * The options that a pattern amounts to.
 * @param {string} pattern
 */
export function componentsOf(pattern) {
  /** @type {string[]} */
  const runs = [];
  mapFields(pattern, (run, field) => (runs[field] = run));
  /** @type {Record<string, string | number | undefined>} */
  const components = {};
  for (const [name, choices] of Object.entries(COMPONENTS)) {
    const run = runs[Field[/** @type {keyof Field} */ (name)]];
    if (name === 'timeZoneName') {
      components.fractionalSecondDigits = runs[Field.fractionalSecond]?.length;
      components[name] = Object.keys(choices).find((value) => choices[value] === run);
    } else if (run && run[0] !== 'a') {
      const value = Object.keys(choices).find((it) => choices[it].length === run.length);
      components[name] = value ?? WIDTHS[1];
    }
  }
  return components;
}
