// `Intl.PluralRules`.

import { toDecimal } from './number/decimal.js';
import { Precision } from './number/precision.js';
import { Options, withoutUndefined } from './options.js';
import { pluralOfRange, pluralRules } from './plurals.js';
import { Choice, service } from './service.js';

export const PluralRules = service(
  class PluralRules {
    #locale;
    #name;
    #type;
    #precision;
    #rules;

    /** @param {unknown[]} args */
    constructor(...[locales, given]) {
      const options = new Options('Intl.PluralRules', given);
      this.#locale = new Choice(locales, options);
      const { name, tag } = this.#locale;
      this.#name = locales === undefined || name === 'pt-PT' ? name : tag.language;
      this.#type = options.choice('type', ['cardinal', 'ordinal'], 'cardinal');
      this.#precision = new Precision(options, [0, 3]);
      this.#rules = pluralRules(`${this.#type}s/${this.#locale.data}`);
    }

    resolvedOptions() {
      return withoutUndefined({
        locale: this.#name,
        type: this.#type,
        ...this.#precision.resolvedDigits(),
        pluralCategories: [...this.#rules.categories],
      });
    }

    /** @param {any} value */
    select(value) {
      const exact = toDecimal(+value);
      return exact.special ? 'other' : this.#rules.select(this.#precision.round(exact));
    }

    /** @type {(start: any, end: any) => string} */
    selectRange(start, end) {
      const [first, last] = Object.entries({ startRange: start, endRange: end }).map(
        ([name, value]) => {
          if (value === undefined) throw new TypeError(`Invalid ${name} : undefined`);
          if (Number.isNaN(+value)) throw new RangeError(`Invalid ${name} : NaN`);
          return this.select(value);
        },
      );
      return pluralOfRange(this.#locale.data, first, last);
    }
  },
);
