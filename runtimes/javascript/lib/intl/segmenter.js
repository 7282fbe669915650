// `Intl.Segmenter`.

import { SEGMENT_ENDS } from './boundaries.js';
import { Options } from './options.js';
import { Choice, service } from './service.js';

class Segments {
  #input;
  #granularity;
  /** Where the last search ended, so that a scan by `containing` need not start over. */
  #known = 0;

  /**
   * @param {string} input
   * @param {string} granularity
   */
  constructor(input, granularity) {
    this.#input = input;
    this.#granularity = granularity;
  }

  /** @param {number} index */
  #startingAt(index) {
    const input = this.#input;
    const segment = input.slice(index, SEGMENT_ENDS[this.#granularity](input, index));
    if (this.#granularity !== 'word') return { segment, index, input };
    return { segment, index, input, isWordLike: /^(?:[\p{L}\p{Nl}\p{Nd}]|\p{Pc}.)/u.test(segment) };
  }

  /** @param {any} position */
  containing(position) {
    const index = Math.trunc(+position) || 0;
    if (index < 0 || index >= this.#input.length) return undefined;
    let found = this.#startingAt(index < this.#known ? 0 : this.#known);
    while (found.index + found.segment.length <= index) {
      found = this.#startingAt(found.index + found.segment.length);
    }
    this.#known = found.index;
    return found;
  }

  *[Symbol.iterator]() {
    for (let index = 0; index < this.#input.length;) {
      const found = this.#startingAt(index);
      index += found.segment.length;
      yield found;
    }
  }
}

export const Segmenter = service(
  class Segmenter {
    #locale;
    #granularity;

    /** @param {unknown[]} args */
    constructor(...[locales, given]) {
      const options = Options.strict('Intl.Segmenter', given);
      this.#locale = new Choice(locales, options).name;
      this.#granularity = options.choice('granularity', Object.keys(SEGMENT_ENDS), 'grapheme');
    }

    resolvedOptions() {
      return { locale: this.#locale, granularity: this.#granularity };
    }

    /** @param {unknown} text */
    segment(text) {
      return new Segments(`${text}`, this.#granularity);
    }
  },
);
