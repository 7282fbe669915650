// `Intl.RelativeTimeFormat`.

import { localeTable } from './data.js';
import { toDecimal } from './number/decimal.js';
import { NumberWriter } from './number/writer.js';
import { Options, WIDTHS } from './options.js';
import { fillParts, joined, literal, tidied } from './parts.js';
import { pluralForm } from './plurals.js';
import { service } from './service.js';

/** @typedef {import('./parts.js').Part} Part */

const UNIT = /^(second|minute|hour|day|week|month|quarter|year)s?$/;

export const RelativeTimeFormat = service(
  class RelativeTimeFormat {
    #numbers;
    #style;
    #numeric;

    /** @param {unknown[]} args */
    constructor(...[locales, given]) {
      const options = new Options('Intl.RelativeTimeFormat', given);
      const { localeMatcher, numberingSystem } = options.given;
      const forNumbers = new Options(options.caller, { localeMatcher, numberingSystem });
      this.#numbers = new NumberWriter(locales, forNumbers);
      this.#style = options.choice('style', WIDTHS, 'long');
      this.#numeric = options.choice('numeric', ['always', 'auto'], 'always');
    }

    /** @type {(method: string, amount: number, name: string) => Part[]} */
    #parts(method, amount, name) {
      const caller = `Intl.RelativeTimeFormat.prototype.${method}`;
      if (!Number.isFinite(amount))
        throw new RangeError(`Value need to be finite number for ${caller}()`);
      const unit = UNIT.exec(name)?.[1];
      if (!unit) throw new RangeError(`Invalid unit argument for ${caller}() '${name}'`);
      const numbers = this.#numbers;
      const fields = localeTable('fields', numbers.locale.data);
      const forms = fields[this.#style === 'long' ? unit : `${unit}-${this.#style}`];
      // ICU takes what is within half a hundredth of a whole number for that number.
      const whole = (Math.sign(amount) * Math.round(Math.abs(amount) * 100)) / 100;
      const phrase = this.#numeric === 'auto' && forms[`relative-type-${whole}`];
      if (phrase) return [literal(phrase)];
      const exact = toDecimal(amount);
      const size = { ...exact, isNegative: false };
      const tense = forms[`relativeTime-type-${exact.isNegative ? 'past' : 'future'}`];
      const category = numbers.category(numbers.settings.precision.round(size));
      const digits = numbers.layers(size).number.map((part) => ({ ...part, unit }));
      return fillParts(pluralForm(tense, 'relativeTimePattern', category) ?? '{0}', digits);
    }

    resolvedOptions() {
      const { locale, numerals } = this.#numbers;
      const numberingSystem = numerals.system;
      return { locale: locale.name, style: this.#style, numeric: this.#numeric, numberingSystem };
    }

    /** @type {(amount: any, unit: unknown) => string} */
    format(amount, unit) {
      return joined(this.#parts('format', +amount, `${unit}`));
    }

    /** @type {(amount: any, unit: unknown) => Part[]} */
    formatToParts(amount, unit) {
      return tidied(this.#parts('formatToParts', +amount, `${unit}`));
    }
  },
);
