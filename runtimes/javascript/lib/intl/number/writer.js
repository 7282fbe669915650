// Writes a number in three layers: its digits, a pattern's affixes, and the name of its unit.

import { remembered } from '../data.js';
import { trimmed } from '../parts.js';
import { pluralForm, pluralRules } from '../plurals.js';
import { Choice } from '../service.js';
import { affixesOf, parsePattern, surround } from './affixes.js';
import { scaled, toDecimal } from './decimal.js';
import {
  currencyFacts,
  currencyNamer,
  currencySymbol,
  separatorsWithPattern,
  unitNamer,
} from './measures.js';
import { Numerals } from './numerals.js';
import { readSettings } from './settings.js';

/** @typedef {import('../parts.js').Part} Part */
/** @typedef {import('./decimal.js').Decimal} Decimal */
/** @typedef {{integer: string, fraction: string}} Digits */

const SIGNS = ['minusSign', 'plusSign', 'approximatelySign'];

export class NumberWriter {
  /** @type {string} */
  #pattern;
  /** @type {Record<string, string> | undefined} */
  #compactPatterns;
  /** @type {Record<string, Part[]>} */
  #symbols = {};
  #point = '';
  #separator = '';

  #affixes = remembered((/** @type {string} */ key) => {
    const [signs, pattern] = key.split('\n');
    const textType = pattern === this.#pattern ? 'literal' : 'compact';
    return affixesOf(pattern, signs ? signs.split(' ') : [], this.#symbols, textType);
  });

  /**
   * @param {unknown} locales
   * @param {import('../options.js').Options} options
   */
  constructor(locales, options) {
    this.locale = new Choice(locales, options);
    this.numerals = new Numerals(this.locale, options);
    this.settings = readSettings(options);
    const { numerals, locale } = this;
    const { symbols } = numerals;
    const { measure, compactDisplay, signDisplay } = this.settings;
    const { style, currency, currencyDisplay, unit = 'percent', unitDisplay = 'short' } = measure;

    for (const sign of SIGNS) this.#symbols[sign] = trimmed(sign, symbols[sign]);
    this.#symbols['%'] = trimmed(style === 'unit' ? 'unit' : 'percentSign', symbols.percentSign);
    const decimals = numerals.formats('decimalFormats');
    this.#pattern = decimals.standard;
    this.#compactPatterns = compactDisplay && decimals[compactDisplay].decimalFormat;
    [this.#point, this.#separator] = [symbols.decimal, symbols.group];

    if (currency) {
      const formats = numerals.formats('currencyFormats');
      const facts = currencyFacts(locale.data, currency);
      const { decimal, group } = { ...separatorsWithPattern(locale.data, currency), ...facts };
      this.#point = decimal ?? symbols.currencyDecimal ?? this.#point;
      this.#separator = group ?? symbols.currencyGroup ?? this.#separator;
      if (currencyDisplay === 'name') {
        this.namer = currencyNamer(locale.data, currency);
      } else {
        const symbol = currencySymbol(locale.data, currency, currencyDisplay);
        this.#symbols['¤'] = trimmed('currency', symbol);
        const kind = signDisplay === 'never' ? 'standard' : measure.currencySign;
        this.#pattern = facts.pattern ?? formats[kind];
        this.#compactPatterns &&= formats.short.standard;
      }
    } else if (style !== 'decimal') {
      if (unit === 'percent' && unitDisplay !== 'long' && !compactDisplay) {
        this.#pattern = numerals.formats('percentFormats').standard;
      } else this.namer = unitNamer(locale.data, unit, unitDisplay);
    }
  }

  /** @type {(digits: Digits, exponent?: number) => string} */
  category(digits, exponent) {
    return pluralRules(`cardinals/${this.locale.data}`).select(digits, exponent);
  }

  /** @type {(magnitude: number, category: string) => string | undefined} */
  #compactPattern(magnitude, category) {
    for (let power = Math.min(magnitude, 19); power >= 3; power--) {
      const pattern = pluralForm(this.#compactPatterns, `1${'0'.repeat(power)}`, category);
      if (pattern) return pattern === '0' ? undefined : pattern;
    }
    return undefined;
  }

  /**
   * The power of ten that a number of some magnitude is shown as a multiple of.
   * @param {number} magnitude
   */
  #exponent(magnitude) {
    const { notation } = this.settings;
    if (notation === 'scientific') return magnitude;
    if (notation === 'engineering') return Math.floor(magnitude / 3) * 3;
    const pattern = notation === 'compact' && this.#compactPattern(magnitude, 'other');
    if (!pattern) return 0;
    while (!this.#compactPatterns?.[`1${'0'.repeat(Math.min(magnitude, 20))}-count-other`]) {
      magnitude = Math.min(magnitude, 20) - 1;
    }
    return magnitude + 1 - parsePattern(pattern).positive.number.length;
  }

  /** @type {(digits: Digits, exponent: number) => Part[]} */
  #digitParts({ integer, fraction }, exponent) {
    const { numerals } = this;
    const { useGrouping, notation } = this.settings;
    const { firstGroup, otherGroups } = parsePattern(this.#pattern);
    const least = useGrouping === 'auto' ? numerals.leastGrouped : useGrouping === 'min2' ? 2 : 1;
    /** @type {Part[]} */
    const parts = [];
    let start = 0;
    const lastStart = integer.length - firstGroup;
    if (useGrouping && lastStart >= least) {
      for (let end = lastStart % otherGroups || otherGroups; end <= lastStart; end += otherGroups) {
        const value = numerals.write(integer.slice(start, end));
        parts.push({ type: 'integer', value }, { type: 'group', value: this.#separator });
        start = end;
      }
    }
    parts.push({ type: 'integer', value: numerals.write(integer.slice(start)) });
    if (fraction) {
      const value = numerals.write(fraction);
      parts.push({ type: 'decimal', value: this.#point }, { type: 'fraction', value });
    }
    if (notation === 'scientific' || notation === 'engineering') {
      parts.push(...trimmed('exponentSeparator', numerals.symbols.exponential));
      if (exponent < 0) parts.push(...trimmed('exponentMinusSign', numerals.symbols.minusSign));
      parts.push({ type: 'exponentInteger', value: numerals.write(`${Math.abs(exponent)}`) });
    }
    return parts;
  }

  /** @param {Decimal} value */
  #sign({ isNegative, digits, special }) {
    const { signDisplay } = this.settings;
    const isZero = !digits && special !== 'infinity';
    const skipsZero = signDisplay === 'exceptZero' || signDisplay === 'negative';
    if (signDisplay === 'never' || (isZero && skipsZero)) return '';
    if (isNegative) return 'minusSign';
    return signDisplay === 'always' || signDisplay === 'exceptZero' ? 'plusSign' : '';
  }

  /** @type {(exact: Decimal, isApproximate?: boolean) => {number: Part[], affixes: import('./affixes.js').Affixes, category: string}} */
  layers(exact, isApproximate = false) {
    const { precision, measure } = this.settings;
    if (measure.style === 'percent') exact = scaled(exact, 2);
    let exponent = this.#exponent(exact.point - 1);
    let shown = precision.round(scaled(exact, -exponent));
    const magnitude = shown.value.digits ? shown.value.point - 1 + exponent : exact.point - 1;
    // Rounding may carry into the next power, as when 999.9K becomes 1M.
    if (magnitude >= exact.point && this.#exponent(magnitude) !== exponent) {
      const carried = scaled(shown.value, exponent);
      exponent = this.#exponent(magnitude);
      shown = precision.round(scaled(carried, -exponent));
    }
    let pattern = this.#pattern;
    if (this.#compactPatterns && exponent) {
      const isOne = !exact.isNegative && shown.integer === '1' && !shown.fraction;
      const forOne = isOne && this.#compactPatterns[`1${'0'.repeat(magnitude)}-count-1`];
      pattern = forOne || (this.#compactPattern(magnitude, this.category(shown)) ?? pattern);
    }
    const sign = this.#sign(shown.value);
    const signs = isApproximate ? `approximatelySign ${sign}`.trim() : sign;
    const { special } = exact;
    return {
      number: special
        ? [{ type: special, value: this.numerals.symbols[special] }]
        : this.#digitParts(shown, exponent),
      affixes: this.#affixes(`${signs}\n${pattern}`),
      category: this.namer && !special ? this.category(shown, exponent) : 'other',
    };
  }

  /** @type {(value: unknown, isApproximate?: boolean) => Part[]} */
  parts(value, isApproximate = false) {
    const { number, affixes, category } = this.layers(toDecimal(value), isApproximate);
    const parts = surround(affixes, number);
    return this.namer ? this.namer(parts, category) : parts;
  }
}
