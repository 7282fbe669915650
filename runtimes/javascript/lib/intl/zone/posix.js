// POSIX's rules for a zone, such as `CET-1CEST,M3.5.0,M10.5.0/3`.

/**
 * The offset from UTC is in milliseconds.
 * @typedef {{offset: number, isDaylight: boolean}} Period
 */

export const HOUR = 3_600_000;
export const DAY = 24 * HOUR;

/** The Gregorian calendar repeats after this long, weekdays included. */
export const CYCLE = 146_097 * DAY;

const NAME = String.raw`(?:<[^>]+>|[a-z]{3,})`;
const TIME = String.raw`([-+]?\d+(?::\d+){0,2})`;
const CHANGE = String.raw`,(M\d+\.\d\.\d|J?\d+)(?:/${TIME})?`;
const RULE = new RegExp(`^${NAME}${TIME}(?:(${NAME})${TIME}?(?:${CHANGE}${CHANGE})?)?$`, 'i');

/** @param {string} text Such as `-3:30`. */
export function duration(text) {
  const [hours, minutes = 0, seconds = 0] = text.split(':').map((it) => Math.abs(+it));
  return (text[0] === '-' ? -1000 : 1000) * (hours * 3600 + minutes * 60 + seconds);
}

/** @type {(rule: string) => (year: number) => number} */
const dayFinder = (rule) => {
  const [number, week, weekday] = rule.replace(/^[JM]/, '').split('.').map(Number);
  if (rule[0] === 'J') {
    return (year) => (number < 60 ? Date.UTC(year, 0, number) : Date.UTC(year, 2, number - 59));
  }
  if (rule[0] !== 'M') return (year) => Date.UTC(year, 0, number + 1);
  return (year) => {
    const first = week < 5 ? Date.UTC(year, number - 1, week * 7 - 6) : Date.UTC(year, number, -6);
    return first + ((weekday - new Date(first).getUTCDay() + 7) % 7) * DAY;
  };
};

/** @type {(rule: string) => ((time: number) => Period) | undefined} */
export const parsePosix = (rule) => {
  const match = RULE.exec(rule);
  if (!match) return undefined;
  const [, behind, hasDaylight, daylightBehind, ...changes] = match;
  const [startDay = 'M3.2.0', startTime = '2', endDay = 'M11.1.0', endTime = '2'] = changes;
  const usual = { offset: 0 - duration(behind), isDaylight: false };
  if (!hasDaylight) return () => usual;
  const offset = daylightBehind ? 0 - duration(daylightBehind) : usual.offset + HOUR;
  // Ireland counts its winter as the exception, but CLDR's names do not.
  const other = { offset, isDaylight: offset > usual.offset };
  usual.isDaylight = !other.isDaylight;
  const [findStart, findEnd] = [dayFinder(startDay), dayFinder(endDay)];
  let [knownYear, start, end] = [NaN, 0, 0];
  return (time) => {
    time %= CYCLE;
    const year = new Date(time).getUTCFullYear();
    if (year !== knownYear) {
      start = findStart(year) + duration(startTime) - usual.offset;
      end = findEnd(year) + duration(endTime) - other.offset;
      knownYear = year;
    }
    const isOther = start < end ? time >= start && time < end : time >= start || time < end;
    return isOther ? other : usual;
  };
};
