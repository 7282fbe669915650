// Finds a locale's pattern for a skeleton, by the matching rules of UTS 35 as ICU applies them.
//
// A `source` is the path of the table that holds the patterns: `CALENDAR/LOCALE`.

import { localeTable, remembered, table } from '../data.js';
import { fill } from '../parts.js';
import { calendarTable } from './calendars.js';
import { Field, isNumeric, mapFields, skeletonOf, styleOf } from './skeleton.js';

/** @typedef {import('./skeleton.js').Skeleton} Skeleton */

/**
 * One that `isListed` has a skeleton from CLDR, and not one read off its pattern.
 * @typedef {{pattern: string, skeleton: Skeleton, styles: number[], isListed: boolean}} Candidate
 */

const [EXTRA_FIELD, MISSING_FIELD] = [0x10000, 0x1000];

/** For each field, its keys in CLDR's `appendItems` and among its names of fields. */
const APPENDED = [
  ['Era', 'era'],
  ['Year', 'year'],
  ['Month', 'month'],
  ['Day-Of-Week', 'weekday'],
  ['Day', 'day'],
  ['', ''],
  ['Hour', 'hour'],
  ['Minute', 'minute'],
  ['Second', 'second'],
  ['', ''],
  ['Timezone', 'zone'],
];

/** @param {Skeleton} skeleton */
const stylesOf = (skeleton) => skeleton.map((run) => (run ? styleOf(run) : 0));

/** @param {any} format */
export const patternText = (format) => /** @type {string} */ (format._value ?? format);

/**
 * How many of a locale's ancestors have the same pattern for a skeleton.
 * @type {(source: string, key: string) => number}
 */
const inheritance = (source, key) => {
  const [calendar, locale] = source.split('/');
  const parent = table('locales')[locale];
  /** @param {string} name */
  const patternIn = (name) => localeTable(calendar, name).dateTimeFormats.availableFormats[key];
  return parent && patternIn(parent) === patternIn(locale)
    ? 1 + inheritance(`${calendar}/${parent}`, key)
    : 0;
};

/** @type {(source: string) => Candidate[]} */
const candidatesOf = remembered((source) => {
  const { dateFormats, timeFormats, dateTimeFormats } = calendarTable(source);
  /** @type {Map<string, Candidate>} */
  const candidates = new Map();
  const bases = new Set();
  /** @type {(pattern: string, listedAs?: string) => void} */
  const add = (pattern, listedAs) => {
    const skeleton = skeletonOf(listedAs ?? pattern);
    const base = skeleton.map((run) => (run && isNumeric(run) ? run[0] : run)).join('');
    if (!listedAs && bases.has(base)) return;
    bases.add(base);
    const isListed = listedAs !== undefined;
    candidates.set(skeleton.join(''), { pattern, skeleton, styles: stylesOf(skeleton), isListed });
  };
  for (const letter of 'GyMEdaHmsSv') add(letter);
  for (const format of [...Object.values(timeFormats), ...Object.values(dateFormats)]) {
    add(patternText(format));
  }
  const keys = Object.keys(dateTimeFormats.availableFormats).sort();
  const depths = new Map(keys.map((key) => [key, inheritance(source, key)]));
  for (const key of keys.sort((a, b) => Number(depths.get(a)) - Number(depths.get(b)))) {
    if (!key.includes('Q')) add(patternText(dateTimeFormats.availableFormats[key]), key);
  }
  // Of two that match equally, ICU takes the one whose first letter is earlier, then the
  // one that the locale has not inherited.
  const initial = (/** @type {string} */ key) => key.replace(/^a(?=.)/, '').charCodeAt(0);
  return [...candidates].sort(([a], [b]) => initial(a) - initial(b)).map(([, it]) => it);
}, 16);

/** @type {(source: string, wanted: Skeleton) => {best: Candidate, missing: Skeleton, isExact: boolean}} */
const nearest = (source, wanted) => {
  const styles = stylesOf(wanted);
  const candidates = candidatesOf(source);
  let [best, least, leastMissing] = [candidates[0], Infinity, 0];
  for (const candidate of candidates) {
    let [distance, missing] = [0, 0];
    for (let field = 0; field < styles.length; field++) {
      const mine = styles[field];
      const theirs = candidate.styles[field];
      if (mine && !theirs) missing |= 1 << field;
      if (mine && theirs) distance += Math.abs(mine - theirs);
      else if (mine !== theirs) distance += mine ? MISSING_FIELD : EXTRA_FIELD;
    }
    if (distance < least || (distance === least && missing > leastMissing)) {
      [best, least, leastMissing] = [candidate, distance, missing];
    }
  }
  const missing = wanted.map((run, field) => (best.skeleton[field] ? undefined : run));
  return { best, missing, isExact: least < MISSING_FIELD };
};

/**
 * Gives a pattern's fields the widths that were asked for, unless they are `fixed` or the
 * locale chose otherwise.
 * @type {(candidate: Candidate, wanted: Skeleton, fixed: number[]) => string}
 */
const adjusted = ({ pattern, skeleton, isListed }, wanted, fixed) =>
  mapFields(pattern, (run, field) => {
    const [asked, listed] = [wanted[field], skeleton[field] ?? ''];
    if (!asked) return run;
    let length = asked[0] === 'E' ? Math.max(asked.length, 3) : asked.length;
    const isChosen = listed.length === length || isNumeric(run) !== isNumeric(listed);
    if (fixed.includes(field) || (isListed && isChosen)) length = run.length;
    const keepsLetter = [Field.year, Field.month, Field.weekday, Field.hour].includes(field);
    return (keepsLetter ? run : asked)[0].repeat(length);
  });

/** @type {(source: string, wanted: Skeleton, point: string, fixed: number[]) => string} */
const pieced = (source, wanted, point, fixed) => {
  let pattern = '';
  for (let rest = wanted; rest.some(Boolean);) {
    const { best, missing } = nearest(source, rest);
    let piece = adjusted(best, wanted, fixed);
    const smallest = rest.findLastIndex((run, field) => run && !missing[field]);
    const fraction = missing[Field.fractionalSecond];
    if (fraction && best.skeleton[Field.second]) {
      piece = mapFields(piece, (run, field) =>
        field === Field.second ? run + point + fraction : run,
      );
      missing[Field.fractionalSecond] = undefined;
    }
    if (!pattern) pattern = piece;
    else if (smallest !== Field.dayPeriod) {
      const [item, name] = APPENDED[smallest];
      const { appendItems } = calendarTable(source).dateTimeFormats;
      const label = localeTable('fields', source.split('/')[1])[name]?.displayName ?? 'F14';
      pattern = fill(appendItems[item] ?? '{0} ├{2}: {1}┤', pattern, piece, `'${label}'`);
    }
    rest = missing;
  }
  return pattern;
};

/** @type {(source: string, style: string, date: string, time: string) => string} */
export const dateWithTime = (source, style, date, time) => {
  const calendar = calendarTable(source);
  const glue = calendar['dateTimeFormats-atTime']?.standard ?? calendar.dateTimeFormats;
  return fill(glue[style], time, date);
};

/**
 * @param {string} source
 * @param {string} skeleton
 * @param {string} point What comes before a fraction of a second.
 * @param {boolean} padsHour Whether the skeleton decides between 8 and 08.
 */
function findPattern(source, skeleton, point, padsHour) {
  const fixed = [Field.minute, Field.second, ...(padsHour ? [] : [Field.hour])];
  const wanted = skeletonOf(skeleton);
  const { best, isExact } = nearest(source, wanted);
  if (isExact) return adjusted(best, wanted, fixed);
  const [date, time] = [true, false].map((isDate) => {
    const half = wanted.map((run, field) => (field <= Field.day === isDate ? run : undefined));
    return pieced(source, half, point, fixed);
  });
  if (!date || !time) return date || time;
  const wide = wanted[Field.weekday] ? 'full' : 'long';
  const style = { 3: 'medium', 4: wide }[wanted[Field.month]?.length ?? 0] ?? 'short';
  return dateWithTime(source, style, date, time);
}

const knownPattern = remembered((/** @type {string} */ json) =>
  Reflect.apply(findPattern, undefined, JSON.parse(json)),
);

/** @type {typeof findPattern} */
export const bestPattern = (...args) => knownPattern(JSON.stringify(args));
