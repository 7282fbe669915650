// A sort order: which tables a locale uses, and the keys that strings are compared by.

import { remembered } from '../data.js';
import { hyphenated, maximized } from '../tags.js';
import { ElementReader } from './elements.js';
import { at16, at32, record, recordNumbers } from './tables.js';

/** @typedef {import('../tags.js').Tag} Tag */

/**
 * @typedef {object} Rules
 * @property {string} sensitivity
 * @property {boolean} ignorePunctuation
 * @property {boolean} numeric
 * @property {string} caseFirst
 */

const Trait = { backwardAccents: 1 << 7, ignoresPunctuation: 1 << 8, upperFirst: 3 << 9 };

/** Languages that sort as another does. */
const BORROWED = new Map(Object.entries({ nb: 'no', nn: 'no' }));

/** The primary weight of U+FFFE, which parts fields and is never ignored. */
const SEPARATOR = 0x02000000;

const readerOf = remembered((/** @type {string} */ name) => new ElementReader(name));

/**
 * The name of a locale's tables, if it has that collation.
 * @type {(tag: Tag, collation?: string) => string | undefined}
 */
export const findOrder = (tag, collation) => {
  const language = BORROWED.get(tag.language) ?? tag.language;
  const starts = [hyphenated(language, tag.script), hyphenated(language, tag.region), language];
  if (language === 'zh') starts.push(collation ? 'und-Hani' : `und-${maximized(tag).script}`);
  const names = [...starts.filter((it) => it !== language), language, 'und'];
  const known = recordNumbers('metadata');
  return names.map((it) => (collation ? `${it}/${collation}` : it)).find((it) => known.has(it));
};

/** @param {string} name */
export function traitsOf(name) {
  const bits = at32(record(`metadata/${recordNumbers('metadata').get(name)}`)[0], 0);
  return {
    hasBackwardAccents: Boolean(bits & Trait.backwardAccents),
    ignorePunctuation: Boolean(bits & Trait.ignoresPunctuation),
    caseFirst: (bits & Trait.upperFirst) === Trait.upperFirst ? 'upper' : 'false',
  };
}

/**
 * Moves a language's own script before the others.
 * @type {(name: string) => ((primary: number) => number) | undefined}
 */
const reordererOf = (name) => {
  const number = recordNumbers('reordering').get(name);
  if (number === undefined) return undefined;
  const [unmoved, leadBytes, ranges] = record(`reordering/${number}`);
  return (primary) => {
    const lead = leadBytes.getUint8(primary >>> 24);
    if (lead) return lead * 0x1000000 + (primary & 0xffffff);
    if (primary >= at32(unmoved, 0)) return primary;
    let at = 0;
    while ((primary | 0xffff) >>> 0 >= at32(ranges, at)) at++;
    return (primary + (at32(ranges, at) << 24)) >>> 0;
  };
};

/**
 * Gives a function from text to a string that sorts in plain code unit order.
 * @type {(name: string, rules: Rules) => (text: string) => string}
 */
const keyMaker = (name, { sensitivity, ignorePunctuation, numeric, caseFirst }) => {
  const [reader, reorder] = [readerOf(name), reordererOf(name)];
  const { hasBackwardAccents } = traitsOf(name);
  const ignoredBelow = ignorePunctuation ? at16(record('special_primaries/0')[0], 1) * 0x10000 : 0;
  const unit = String.fromCharCode;
  /** @param {number} tertiary */
  const caseRank = (tertiary) => (caseFirst === 'upper' ? 3 - (tertiary >> 14) : tertiary >> 14);
  /** @param {string} text */
  const weigh = (text) => {
    let [letters, accents, cases, variants] = ['', '', '', ''];
    let isIgnoring = false;
    for (const element of reader.read(text, numeric)) {
      const { 0: primary, 1: secondary, 2: tertiary } = element;
      if (primary) isIgnoring = primary < ignoredBelow && primary > SEPARATOR;
      if (isIgnoring) continue;
      if (primary) {
        const weight = reorder ? reorder(primary) : primary;
        letters += unit(weight >>> 16, weight & 0xffff);
      }
      if (secondary) {
        accents = hasBackwardAccents ? unit(secondary) + accents : accents + unit(secondary);
      }
      if (!tertiary) continue;
      if (primary && sensitivity === 'case') cases += unit(caseRank(tertiary) + 1);
      variants += unit(
        (caseFirst === 'false' ? 0 : caseRank(tertiary) << 14) | (tertiary & 0x3f3f),
      );
    }
    const second = sensitivity === 'accent' || sensitivity === 'variant' ? accents : cases;
    return { letters, second, third: sensitivity === 'variant' ? variants : '' };
  };

  /**
   * The weights of each ASCII character, or null if they depend on its neighbours.
   * @type {(ReturnType<typeof weigh> | null)[]}
   */
  const simple = new Array(ignorePunctuation || hasBackwardAccents ? 0 : 0x80).fill(undefined);
  /** @param {number} code */
  const weighAlone = (code) => {
    const { elements, digit } = reader.character(code);
    const isAlone = elements && !(numeric && digit >= 0);
    return (simple[code] = isAlone ? weigh(unit(code)) : null);
  };

  return (text) => {
    let [letters, second, third] = ['', '', ''];
    for (let at = 0; at < text.length; at++) {
      const code = text.charCodeAt(at);
      const weights = code < simple.length && (simple[code] ?? weighAlone(code));
      if (!weights) {
        ({ letters, second, third } = weigh(text));
        break;
      }
      letters += weights.letters;
      second += weights.second;
      third += weights.third;
    }
    return `${letters}\0${second}\0${third}`;
  };
};

/** A sort asks for each key many times, so they are kept, up to this many characters of text. */
const KEPT_TEXT = 1_000_000;
const ENTRY_COST = 8;

/** @type {(name: string, rules: Rules) => (left: string, right: string) => number} */
export const comparer = (name, rules) => {
  const makeKey = keyMaker(name, rules);
  const keys = new Map();
  let kept = 0;
  /** @param {string} text */
  const newKey = (text) => {
    if ((kept += text.length + ENTRY_COST) > KEPT_TEXT) {
      keys.clear();
      kept = text.length;
    }
    const key = makeKey(text);
    keys.set(text, key);
    return key;
  };
  return (left, right) => {
    if (left === right) return 0;
    const a = keys.get(left) ?? newKey(left);
    const b = keys.get(right) ?? newKey(right);
    return a < b ? -1 : a > b ? 1 : 0;
  };
};
