// Numbering systems: their digits, and the symbols that a locale uses with them.

import { localeTable, own, table } from '../data.js';

/** What CLDR's root locale gives to those that have no symbols of their own for these digits. */
const ARABIC = {
  decimal: '٫',
  group: '٬',
  percentSign: '٪',
  infinity: '∞',
  approximatelySign: '~',
};
/** @type {Record<string, object>} */
const ROOT_SYMBOLS = {
  arab: {
    ...ARABIC,
    percentSign: '٪\u061c',
    plusSign: '\u061c+',
    minusSign: '\u061c-',
    exponential: 'اس',
    nan: 'NaN',
  },
  arabext: {
    ...ARABIC,
    plusSign: '\u200e+\u200e',
    minusSign: '\u200e-\u200e',
    exponential: '×۱۰^',
    nan: 'NaN',
  },
};

/** @type {(system: string) => string | undefined} */
export const digitsOf = (system) => own(table('numbering-systems'), system)?._digits;

export class Numerals {
  #numbers;
  #digits;

  /**
   * @param {import('../service.js').Choice} locale
   * @param {import('../options.js').Options} options
   */
  constructor(locale, options) {
    this.#numbers = localeTable('numbers', locale.data);
    const asked = locale.keyword('nu', options.keyword('numberingSystem'), (it) => !!digitsOf(it));
    /** @type {string} */
    this.system = asked ?? this.#numbers.defaultNumberingSystem;
    this.#digits = this.system === 'latn' ? undefined : [...(digitsOf(this.system) ?? '')];
    /** @type {Record<string, string>} */
    this.symbols =
      this.#numbers[`symbols-numberSystem-${this.system}`] ??
      ROOT_SYMBOLS[this.system] ??
      this.formats('symbols');
    this.leastGrouped = Number(this.#numbers.minimumGroupingDigits);
  }

  /** @param {string} kind */
  formats(kind) {
    const stem = `${kind}-numberSystem-`;
    return { ...this.#numbers[`${stem}latn`], ...this.#numbers[stem + this.system] };
  }

  /** @param {string} ascii */
  write(ascii) {
    const digits = this.#digits;
    return digits ? ascii.replace(/\d/g, (digit) => digits[+digit]) : ascii;
  }
}
