// `localeCompare` for ASCII and accented Latin letters, in the order that English uses.

import { checkedOptions, needsIntl, replaceMethods } from './english.js';

const BASE_ORDER =
  '\t\n\v\f\r _-,;:!?.\'"()[]{}@*/\\&#%`^+<=>|~$0123456789abcdefghijklmnopqrstuvwxyz';
const ACCENT_ORDER =
  '\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0327\u0328\u0304';
const MAX_REMEMBERED_KEYS = 20_000;

/**
 * Which of the three levels of a sort key count.
 * @type {Record<string, number[]>}
 */
const LEVELS = { base: [0], accent: [0, 1], case: [0, 2], variant: [0, 1, 2] };

/** @type {Record<string, unknown[]>} */
const SUPPORTED = { numeric: [true, false], sensitivity: Object.keys(LEVELS), usage: ['sort'] };

/**
 * A sort compares each text many times.
 * @type {Map<string, string[]>}
 */
const rememberedKeys = new Map();

/**
 * Letters, accents and case, each as a string that sorts by code unit.
 * @type {(text: string, numeric: boolean) => string[]}
 */
const sortKey = (text, numeric) => {
  let [letters, accents, cases] = ['', '', ''];
  for (const unit of text.normalize('NFD').match(numeric ? /\d+|[^]/gu : /[^]/gu) ?? []) {
    const lower = unit.toLowerCase();
    const accent = ACCENT_ORDER.indexOf(unit);
    if (accent >= 0) {
      accents += String.fromCharCode(1 + accent);
      continue;
    }
    const isNumber = numeric && /^\d/.test(unit);
    const rank = BASE_ORDER.indexOf(isNumber ? '0' : lower);
    if (rank < 0) throw needsIntl(`localeCompare on the character '${unit}'`);
    letters += String.fromCharCode(rank);
    if (isNumber) {
      const significant = unit.replace(/^0+/, '');
      letters += String.fromCharCode(significant.length) + significant;
    }
    accents += '\0';
    cases += unit === lower ? 'a' : 'b';
  }
  return [letters, accents, cases];
};

/** @type {typeof sortKey} */
const rememberedKey = (text, numeric) => {
  const id = (numeric ? '#' : ' ') + text;
  let key = rememberedKeys.get(id);
  if (!key) {
    if (rememberedKeys.size >= MAX_REMEMBERED_KEYS) rememberedKeys.clear();
    key = sortKey(text, numeric);
    rememberedKeys.set(id, key);
  }
  return key;
};

/** @type {(convert: () => string) => (this: string, locales: unknown) => string} */
const caseConversion = (convert) =>
  function (locales) {
    // Only these languages have case rules of their own.
    if (/^(?:az|el|lt|tr)\b/i.test(String(locales)))
      throw needsIntl(`the case rules of '${locales}'`);
    return convert.call(this);
  };

export function installCollation() {
  replaceMethods(String.prototype, {
    localeCompare(other, locales, given) {
      const { numeric = false, sensitivity = 'variant' } = checkedOptions(
        'localeCompare',
        locales,
        given,
        SUPPORTED,
      );
      const [left, right] = [String(this), String(other)];
      if (left === right) return 0;
      const a = rememberedKey(left, numeric);
      const b = rememberedKey(right, numeric);
      for (const level of LEVELS[sensitivity])
        if (a[level] !== b[level]) return a[level] < b[level] ? -1 : 1;
      return 0;
    },
    toLocaleLowerCase: caseConversion(String.prototype.toLowerCase),
    toLocaleUpperCase: caseConversion(String.prototype.toUpperCase),
  });
}
