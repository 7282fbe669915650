// `Intl.NumberFormat`.

import { Options, withoutUndefined } from '../options.js';
import { fillParts, from, joined, tidied } from '../parts.js';
import { pluralOfRange } from '../plurals.js';
import { service } from '../service.js';
import { surround } from './affixes.js';
import { toDecimal } from './decimal.js';
import { NumberWriter } from './writer.js';

/** @typedef {import('../parts.js').Part} Part */

/** @type {(writer: NumberWriter, start: unknown, end: unknown) => Part[]} */
const rangeParts = (writer, start, end) => {
  const [first, last] = Object.entries({ start, end }).map(([name, value]) => {
    if (value === undefined) throw new TypeError(`Invalid ${name} : undefined`);
    const exact = toDecimal(value);
    if (exact.special === 'nan') throw new RangeError(`Invalid ${name} : NaN`);
    return writer.layers(exact);
  });
  const [around, aroundLast] = [first, last].map(({ affixes }) => [
    joined(affixes.prefix),
    joined(affixes.suffix),
  ]);
  const areAlike = `${around}` === `${aroundLast}`;
  if (areAlike && joined(first.number) === joined(last.number)) {
    return from(writer.parts(start, true), 'shared');
  }
  const { notation } = writer.settings;
  const affixLength = [...around.join('')].length;
  const sharesAffixes = areAlike && affixLength > 1;
  const [left, right] = [first, last].map(({ affixes, number }) =>
    sharesAffixes ? number : surround(affixes, number),
  );
  let pattern = writer.numerals.formats('miscPatterns').range;
  const hasExponent = notation === 'scientific' || notation === 'engineering';
  if (hasExponent || (!sharesAffixes && affixLength)) {
    pattern = pattern.replace(/(?<=\{0\})(?! )|(?<! )(?=\{1\})/g, ' ');
  }
  let parts = fillParts(pattern, from(left, 'startRange'), from(right, 'endRange'));
  if (sharesAffixes) parts = surround(first.affixes, tidied(parts));
  const category = pluralOfRange(writer.locale.data, first.category, last.category);
  parts = writer.namer?.(parts, category) ?? parts;
  return parts.map((part) => ({ ...part, source: part.source ?? 'shared' }));
};

/** @type {(caller: string, locales: unknown, options: unknown) => (value: unknown) => string} */
export const numberFormatter = (caller, locales, options) => {
  const writer = new NumberWriter(locales, new Options(caller, options));
  return (value) => joined(writer.parts(value));
};

export const NumberFormat = service(
  class NumberFormat {
    #writer;
    /** @param {unknown} value */
    #format = (value) => joined(this.#writer.parts(value));

    /** @param {unknown[]} args */
    constructor(...[locales, options]) {
      this.#writer = new NumberWriter(locales, new Options('Intl.NumberFormat', options));
    }

    resolvedOptions() {
      const { locale, numerals, settings } = this.#writer;
      const { measure, precision, ...others } = settings;
      return withoutUndefined({
        locale: locale.name,
        numberingSystem: numerals.system,
        ...measure,
        ...precision.resolvedDigits(),
        ...others,
        roundingMode: precision.mode,
        roundingIncrement: precision.increment,
        trailingZeroDisplay: precision.zeros,
        roundingPriority: precision.priority,
      });
    }

    get format() {
      return this.#format;
    }

    /** @param {unknown} value */
    formatToParts(value) {
      return tidied(this.#writer.parts(value));
    }

    /** @type {(start: unknown, end: unknown) => string} */
    formatRange(start, end) {
      return joined(rangeParts(this.#writer, start, end));
    }

    /** @type {(start: unknown, end: unknown) => Part[]} */
    formatRangeToParts(start, end) {
      return tidied(rangeParts(this.#writer, start, end));
    }
  },
  { callable: true },
);
