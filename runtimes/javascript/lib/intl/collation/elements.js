// Turns text into collation elements, by the Unicode Collation Algorithm.

import { remembered } from '../data.js';
import { at16, at32, Mappings, record, recordNumbers } from './tables.js';

/**
 * The weights for the letter, the accent and the variant. The top bits of the last give the case.
 * @typedef {[primary: number, secondary: number, tertiary: number]} Element
 */

export const COMMON = 0x500;

const Kind = {
  longPrimary: 1,
  longSecondary: 2,
  entries: 5,
  elements: 6,
  prefix: 8,
  contraction: 9,
  digit: 10,
  offset: 14,
};
const INHERITED = 0xc0;
const [FIRST_ACCENT, FIRST_JAMO, JAMO_COUNT] = [0x300, 0x1100, 0x100];

/** @param {number} entry */
const kindOf = (entry) => ((entry & 0xff) >= 0xc0 ? entry & 0xf : -1);

const mappingsAt = remembered((/** @type {string} */ path) => new Mappings(path));

/**
 * A primary weight for one of a run of characters that sort in code point order.
 * @type {(base: number, run: number, code: number) => number}
 */
const primaryInRun = (base, run, code) => {
  const [lowest, span] = run & 0x80 ? [4, 251] : [2, 254];
  const third = (code - (run >>> 8)) * (run & 0x7f) + ((base >>> 8) & 0xff) - 2;
  const second = Math.floor(third / 254) + ((base >>> 16) & 0xff) - lowest;
  const first = Math.floor(second / span) + (base >>> 24);
  return ((first * 256 + (second % span) + lowest) * 256 + (third % 254) + 2) * 256;
};

/** @type {(mappings: Mappings, entry: number, code: number) => Element[]} */
const expand = (mappings, entry, code) => {
  const [index, length] = [entry >>> 13, (entry >> 8) & 31];
  const { entries, longElements } = mappings;
  switch (kindOf(entry)) {
    case -1:
      return [[(entry & 0xffff0000) >>> 0, entry & 0xff00, (entry & 0xff) << 8]];
    case Kind.longPrimary:
      return [[entry - (entry & 0xff), COMMON, COMMON]];
    case Kind.longSecondary:
      return [[0, entry >>> 16, entry & 0xff00]];
    case Kind.entries:
      return Array.from(
        { length },
        (_, at) => expand(mappings, at32(entries, index + at), code)[0],
      );
    case Kind.elements:
      return Array.from({ length }, (_, at) => {
        const lower = at32(longElements, (index + at) * 2);
        return [at32(longElements, (index + at) * 2 + 1), lower >>> 16, lower & 0xffff];
      });
    case Kind.digit:
      return expand(mappings, at32(entries, index), code);
    case Kind.offset: {
      const [run, base] = [at32(longElements, index * 2), at32(longElements, index * 2 + 1)];
      return [[primaryInRun(base, run, code), COMMON, COMMON]];
    }
    default:
      return [[0xfe000000 + code + 1, COMMON, COMMON]];
  }
};

/**
 * Whether a combining mark stops a later one from reaching the letter before them both.
 * @type {(earlier: string, later: string) => boolean}
 */
const blocks = (earlier, later) => (later + earlier).normalize('NFD') !== earlier + later;

export class ElementReader {
  #root = mappingsAt('root/0');
  #tailoring;
  #accents;

  /** @param {string} name Of an order: a locale, or `locale/collation`. */
  constructor(name) {
    const tailoring = recordNumbers('tailoring').get(name);
    this.#tailoring = tailoring === undefined ? undefined : mappingsAt(`tailoring/${tailoring}`);
    const accents = recordNumbers('diacritics');
    [this.#accents] = record(`diacritics/${accents.get(name) ?? accents.get('und')}`);
  }

  /** What is known of a character alone. It has `elements` if its neighbours cannot matter. */
  character = remembered((/** @type {number} */ code) => {
    let mappings = this.#tailoring ?? this.#root;
    let entry = mappings.entryOf(code);
    if (entry === INHERITED) entry = (mappings = this.#root).entryOf(code);
    if (code >= FIRST_JAMO && code < FIRST_JAMO + JAMO_COUNT) {
      [mappings, entry] = [this.#root, at32(record('jamo/0')[0], code - FIRST_JAMO)];
    }
    const kind = kindOf(entry);
    /** @type {Element[] | undefined} */
    let elements;
    if (code >= FIRST_ACCENT && code < FIRST_ACCENT + this.#accents.byteLength / 2) {
      const secondary = at16(this.#accents, code - FIRST_ACCENT);
      elements = [[0, secondary, secondary && COMMON]];
    } else if (kind !== Kind.prefix && kind !== Kind.contraction) {
      elements = expand(mappings, entry, code);
    }
    return { mappings, entry, elements, digit: kind === Kind.digit ? (entry >> 8) & 15 : -1 };
  }, 20_000);

  /**
   * The elements of a character that depends on its neighbours. Those that it takes up become ''.
   * @type {(characters: string[], at: number) => Element[]}
   */
  #inContext(characters, at) {
    const code = /** @type {number} */ (characters[at].codePointAt(0));
    const { mappings, entry: first } = this.character(code);
    let entry = first;
    if (kindOf(entry) === Kind.prefix) {
      const { alone, entries, longest } = mappings.context(entry >>> 13);
      entry = alone;
      for (let key = '', back = at - 1; back >= 0 && key.length < longest; back--) {
        entry = entries.get((key += characters[back])) ?? entry;
      }
    }
    if (kindOf(entry) !== Kind.contraction) return expand(mappings, entry, code);
    const { alone, entries, longest } = mappings.context(entry >>> 13);
    let [matched, end] = ['', at + 1];
    for (let key = '', next = end; next < characters.length && key.length < longest;) {
      if (entries.has((key += characters[next++]))) [matched, end] = [key, next];
    }
    characters.fill('', at + 1, end);
    // An accent may join its letter across other accents. Unicode bounds such a run at 30.
    const limit = Math.min(characters.length, end + 30);
    for (let skipped = ''; end < limit && /^\p{M}/u.test(characters[end]); end++) {
      const mark = characters[end];
      if (skipped && entries.has(matched + mark) && !blocks(skipped, mark)) {
        [matched, characters[end]] = [matched + mark, ''];
      } else skipped = mark;
    }
    return expand(mappings, entries.get(matched) ?? alone, code);
  }

  /**
   * @param {string} text
   * @param {boolean} isNumeric Whether a run of digits sorts by its value.
   */
  read(text, isNumeric) {
    const characters = [...text.normalize('NFD')];
    /** @type {Element[]} */
    const all = [];
    let number = '';
    for (let at = 0; at < characters.length; at++) {
      const code = characters[at].codePointAt(0);
      if (code === undefined) continue;
      const { elements, digit } = this.character(code);
      if (isNumeric && digit >= 0) {
        number += digit;
        continue;
      }
      if (number) addNumber(all, number);
      number = '';
      all.push(...(elements ?? this.#inContext(characters, at)));
    }
    if (number) addNumber(all, number);
    return all;
  }
}

/**
 * Longer numbers are larger, so the length comes first.
 * @type {(elements: Element[], digits: string) => void}
 */
const addNumber = (elements, digits) => {
  const base = at32(record('special_primaries/0')[1], 0) * 0x1000000;
  const significant = digits.replace(/^0+/, '');
  elements.push([base + Math.min(significant.length, 0xffffff), COMMON, COMMON]);
  for (let at = 0; at < significant.length; at += 7) {
    elements.push([base + Number(significant.slice(at, at + 7)), 0, 0]);
  }
};
