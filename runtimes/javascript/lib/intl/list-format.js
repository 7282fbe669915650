// `Intl.ListFormat`.

import { localeTable } from './data.js';
import { Options, WIDTHS } from './options.js';
import { joined, literal } from './parts.js';
import { Choice, service } from './service.js';

/** @type {Record<string, string>} */
const TYPES = { conjunction: 'standard', disjunction: 'or', unit: 'unit' };

/**
 * Spanish and Hebrew change a conjunction to suit the word after it.
 * @type {(language: string, joiner: string, next: string) => string}
 */
const suited = (language, joiner, next) => {
  if (language === 'es' && /^(?:i|hi(?![ae]))/i.test(next)) return joiner.replace(' y ', ' e ');
  if (language === 'es' && /^(?:h?o|8|11(?: |$))/i.test(next)) return joiner.replace(' o ', ' u ');
  if (language === 'he' && /^\P{Script=Hebrew}/u.test(next)) return joiner.replace(/ו$/, 'ו-');
  return joiner;
};

export const ListFormat = service(
  class ListFormat {
    #locale;
    #type;
    #style;

    /** @param {unknown[]} args */
    constructor(...[locales, given]) {
      const options = Options.strict('Intl.ListFormat', given);
      this.#locale = new Choice(locales, options);
      this.#type = options.choice('type', Object.keys(TYPES), 'conjunction');
      this.#style = options.choice('style', WIDTHS, 'long');
    }

    /** @param {Iterable<unknown>} list */
    #parts(list = []) {
      const items = [...list].map((item) => {
        if (typeof item === 'string') return item;
        throw new TypeError(`Iterable yielded ${String(item)} which is not a string`);
      });
      const width = this.#style === 'long' ? '' : `-${this.#style}`;
      const lists = localeTable('lists', this.#locale.data);
      const patterns = lists[`listPattern-type-${TYPES[this.#type]}${width}`];
      /** @type {string[]} */
      const closers = [];
      const parts = items.flatMap((value, at) => {
        const element = { type: 'element', value };
        if (at === items.length - 1) return element;
        const isLast = at === items.length - 2;
        const place = items.length === 2 ? '2' : isLast ? 'end' : at ? 'middle' : 'start';
        const [opener, joiner, closer] = patterns[place].split(/\{\d\}/);
        closers.push(closer);
        const between = isLast ? suited(this.#locale.tag.language, joiner, items[at + 1]) : joiner;
        return [literal(opener), element, literal(between)];
      });
      return [...parts, literal(closers.reverse().join(''))].filter((part) => part.value);
    }

    resolvedOptions() {
      return { locale: this.#locale.name, type: this.#type, style: this.#style };
    }

    /** @param {Iterable<unknown>} list */
    format(list) {
      return joined(this.#parts(list));
    }

    /** @param {Iterable<unknown>} list */
    formatToParts(list) {
      return this.#parts(list);
    }
  },
);
