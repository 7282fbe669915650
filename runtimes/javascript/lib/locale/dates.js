// Dates as text, in UTC, which is the sandbox's time zone.

import { checkedOptions, needsIntl, replaceMethods } from './english.js';

const MONTHS =
  'January February March April May June July August September October November December'.split(
    ' ',
  );
const WEEKDAYS = 'Sunday Monday Tuesday Wednesday Thursday Friday Saturday'.split(' ');
const DIGITS = ['numeric', '2-digit'];
const WORDS = ['long', 'short'];

/** @type {Record<string, unknown[]>} */
const SUPPORTED = {
  timeZone: ['UTC', 'utc', 'Etc/UTC'],
  weekday: WORDS,
  year: DIGITS,
  month: [...DIGITS, ...WORDS],
  day: DIGITS,
  hour: DIGITS,
  minute: DIGITS,
  second: DIGITS,
  hour12: [true, false],
};

const WHOLE_DATE = { year: 'numeric', month: 'numeric', day: 'numeric' };
const WHOLE_TIME = { hour: 'numeric', minute: '2-digit', second: '2-digit' };

/** @type {(value: number, style: string) => string} */
const digits = (value, style) =>
  style === '2-digit' ? String(value % 100).padStart(2, '0') : String(value);

/** @type {(name: string, style: string) => string} */
const word = (name, style) => (style === 'long' ? name : name.slice(0, 3));

/** @type {(date: Date, options: Record<string, any>) => string} */
const formatDate = (date, { weekday, year, month, day }) => {
  const hasGap = (day && !month && (year || weekday)) || (weekday && !day && (year || month));
  if (hasGap || date.getUTCFullYear() < 1) throw needsIntl('this date and choice of fields');
  const yearText = year && digits(date.getUTCFullYear(), year);
  const dayText = day && digits(date.getUTCDate(), day);
  let text;
  if (WORDS.includes(month)) {
    const monthText = word(MONTHS[date.getUTCMonth()], month);
    text = day
      ? [`${monthText} ${dayText}`, yearText]
      : [year ? `${monthText} ${yearText}` : monthText];
  } else {
    text = [
      [month && digits(date.getUTCMonth() + 1, month), dayText, yearText].filter(Boolean).join('/'),
    ];
  }
  return [weekday && word(WEEKDAYS[date.getUTCDay()], weekday), ...text].filter(Boolean).join(', ');
};

/** @type {(date: Date, options: Record<string, any>) => string} */
const formatTime = (date, { hour, minute, second, hour12 = true }) => {
  if (!hour && !minute && !second) return '';
  if (!hour || (second && !minute)) throw needsIntl('this choice of time fields');
  const hours = date.getUTCHours();
  const parts = [hour12 ? digits(hours % 12 || 12, hour) : digits(hours || 24, '2-digit')];
  if (minute) parts.push(digits(date.getUTCMinutes(), '2-digit'));
  if (second) parts.push(digits(date.getUTCSeconds(), '2-digit'));
  return hour12 ? `${parts.join(':')} ${hours < 12 ? 'AM' : 'PM'}` : parts.join(':');
};

/**
 * @type {(method: string, showsDate: boolean, showsTime: boolean) => (this: Date, ...args: unknown[]) => string}
 */
const localeMethod = (method, showsDate, showsTime) =>
  function (locales, given) {
    if (Number.isNaN(this.getTime())) return 'Invalid Date';
    let options = checkedOptions(method, locales, given, SUPPORTED);
    const choseDate = options.weekday || options.year || options.month || options.day;
    const choseTime = options.hour || options.minute || options.second;
    if (!(showsDate && choseDate) && !(showsTime && choseTime)) {
      options = { ...options, ...(showsDate && WHOLE_DATE), ...(showsTime && WHOLE_TIME) };
    }
    const [date, time] = [formatDate(this, options), formatTime(this, options)];
    if (!date || !time) return date || time;
    if (!options.month) throw needsIntl('a time with a date that has no month');
    return `${date}${options.month === 'long' ? ' at' : ','} ${time}`;
  };

/** @type {(original: () => string) => (this: Date) => string} */
const withZoneName = (original) =>
  function () {
    const text = original.call(this);
    return text.endsWith('GMT+0000') ? `${text} (Coordinated Universal Time)` : text;
  };

export function installDateFormats() {
  replaceMethods(Date.prototype, {
    toString: withZoneName(Date.prototype.toString),
    toTimeString: withZoneName(Date.prototype.toTimeString),
    toLocaleString: localeMethod('toLocaleString', true, true),
    toLocaleDateString: localeMethod('toLocaleDateString', true, false),
    toLocaleTimeString: localeMethod('toLocaleTimeString', false, true),
  });
}
