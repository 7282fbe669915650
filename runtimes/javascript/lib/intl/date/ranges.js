// Writes the span between two times, showing once what they have in common.

import { fillParts, from, unquoted } from '../parts.js';
import { calendarTable } from './calendars.js';
import { bestPattern } from './patterns.js';
import { Field, fieldOf, isNumeric, mapFields, skeletonOf, tokensOf } from './skeleton.js';

/** @typedef {import('../parts.js').Part} Part */
/** @typedef {import('./skeleton.js').Skeleton} Skeleton */

/** The key of the pattern to use when each field is the largest that differs. */
const DIFFERENCES = ['G', 'y', 'M', '', 'd', 'aB', 'hH', 'm'];

/** @type {(mine: string | undefined, theirs: string | undefined) => number} */
const distance = (mine, theirs) => {
  if (mine?.[0] !== theirs?.[0]) return Infinity;
  if (!mine || !theirs) return 0;
  return isNumeric(mine) === isNumeric(theirs) ? Math.abs(mine.length - theirs.length) : 0x100;
};

/**
 * Ranges pad no numbers, and show a zone by its short name or not at all.
 * @type {(skeleton: Skeleton) => Skeleton}
 */
const simplified = (skeleton) =>
  skeleton.map((run) => run?.replace(/^(M)M$|^(E)EE?$|^([dhHkKmzv]).*|^O+/, '$1$2$3') || undefined);

/**
 * The key of the locale's range patterns for the same fields as a skeleton has, or ''.
 * @type {(formats: Record<string, any>, wanted: Skeleton) => string}
 */
const nearestKey = (formats, wanted) => {
  /** @type {Record<string, string>} */
  const plainer = { K: 'h', k: 'H', z: 'v' };
  const plain = skeletonOf(wanted.join('').replace(/[Kkz]/g, (letter) => plainer[letter]));
  let [best, least] = ['', Infinity];
  for (const key of Object.keys(formats).filter((it) => typeof formats[it] === 'object')) {
    const sum = skeletonOf(key).reduce((total, run, at) => total + distance(plain[at], run), 0);
    if (sum < least) [best, least] = [key, sum];
  }
  return best;
};

/** @type {(formats: Record<string, any>, skeleton: Skeleton, difference: number) => string | undefined} */
const rangePattern = (formats, skeleton, difference) => {
  const wanted = simplified(skeleton);
  const best = nearestKey(formats, wanted);
  if (!best) return undefined;
  const keys = DIFFERENCES[difference] + (difference === Field.dayPeriod ? 'hH' : '');
  const pattern = [...keys].map((key) => formats[best][key]).find(Boolean);
  if (!pattern) return undefined;
  const listed = skeletonOf(best);
  return mapFields(pattern, (run, field) => {
    const asked = wanted[field] ?? run;
    const widens = run.length === listed[field]?.length && asked.length > run.length;
    const letter = field === Field.hour || field === Field.timeZoneName ? asked[0] : run[0];
    return letter.repeat(widens ? asked.length : run.length);
  });
};

/**
 * Marks the stretch from the first field that is shown twice to the last, on each side.
 * @type {(first: Part[], second: Part[]) => Part[]}
 */
const withSources = (first, second) =>
  [first, second].flatMap((parts, side) => {
    /** @param {Part} part */
    const isRepeated = ({ type }) =>
      type !== 'literal' && (side ? first : second).some((other) => other.type === type);
    const [start, end] = [parts.findIndex(isRepeated), parts.findLastIndex(isRepeated)];
    const source = side ? 'endRange' : 'startRange';
    return parts.map((part, at) => (at >= start && at <= end ? { ...part, source } : part));
  });

/**
 * Gives nothing if the two look the same.
 * @param {import('./settings.js').Settings} settings
 * @param {import('./writer.js').DateWriter} writer
 * @param {number} start
 * @param {number} end
 * @returns {Part[] | undefined}
 */
export function rangeParts({ source, numerals, pattern }, writer, start, end) {
  const { intervalFormats, medium } = calendarTable(source).dateTimeFormats;
  const shown = skeletonOf(pattern);
  const [before, after] = [writer.fields(start), writer.fields(end)];
  const difference = before.findIndex((value, at) => at !== Field.weekday && value !== after[at]);
  const smallest = shown.slice(0, Field.timeZoneName).findLastIndex(Boolean);
  if (
    difference < 0 ||
    difference > Math.max(smallest, smallest === Field.weekday ? Field.day : 0)
  ) {
    return undefined;
  }

  /** @param {Skeleton} skeleton */
  const patternFor = (skeleton) =>
    mapFields(
      bestPattern(source, skeleton.join(''), numerals.symbols.decimal, false),
      (run, field) => (field === Field.hour ? (shown[field] ?? run)[0].repeat(run.length) : run),
    );
  /** @param {string} whole */
  const twice = (whole) =>
    fillParts(
      intervalFormats.intervalFormatFallback,
      from(writer.parts(whole, start), 'startRange'),
      from(writer.parts(whole, end), 'endRange'),
    );
  /** @param {string} both */
  const split = (both) => {
    const tokens = tokensOf(both);
    const fields = tokens.map(fieldOf);
    const at = fields.findIndex((field, index) => field >= 0 && fields.indexOf(field) < index);
    if (at < 0) return writer.parts(both, start);
    const [first, second] = [tokens.slice(0, at).join(''), tokens.slice(at).join('')];
    return withSources(writer.parts(first, start), writer.parts(second, end));
  };

  const date = shown.map((run, field) => (field <= Field.day ? run : undefined));
  const time = shown.map((run, field) => (field > Field.day ? run : undefined));
  const [hasDate, hasTime] = [date.some(Boolean), time.some(Boolean)];
  // The field that differs must be seen, and so must those below it.
  const widened = shown.map((run, field) => {
    const isNeeded =
      !shown[difference] && field >= difference && field <= Math.min(smallest, Field.day);
    return run ?? (isNeeded && field !== Field.weekday ? DIFFERENCES[field] : undefined);
  });
  const isListed = nearestKey(intervalFormats, simplified(hasTime ? time : date)) !== '';
  if (!hasTime) {
    const both =
      isListed &&
      (rangePattern(intervalFormats, date, difference) ??
        rangePattern(intervalFormats, widened, difference));
    return both ? split(both) : twice(patternFor(date));
  }
  if (difference <= Field.day) {
    if (hasDate) return twice(patternFor(isListed ? widened : shown));
    return twice(patternFor(skeletonOf(`yMd${time.join('').replace(/O/g, '')}`)));
  }
  const both = rangePattern(intervalFormats, time, difference);
  const times = both ? split(both) : twice(patternFor(hasDate ? simplified(time) : time));
  if (!hasDate) return times;
  const glue = medium.replace(/'[^']*'/g, unquoted);
  return fillParts(glue, times, writer.parts(patternFor(both ? date : simplified(date)), start));
}
