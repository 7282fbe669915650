// CLDR's plural rules.

import { entryFor, remembered, table } from './data.js';

/** @typedef {Record<string, number>} Operands */

/** @type {(text: string) => (operands: Operands) => boolean} */
const compileRelation = (text) => {
  const [, operand, modulus, operator, list] = /** @type {string[]} */ (
    /(\w)(?: % (\d+))? (!?=) (\S+)/.exec(text)
  );
  const ranges = list.split(',').map((range) => range.split('..').map(Number));
  return (operands) => {
    const value = modulus ? operands[operand] % +modulus : operands[operand];
    const isListed = ranges.some(([low, high = low]) => value >= low && value <= high);
    return (isListed && Number.isInteger(value)) === (operator === '=');
  };
};

/** Keeps a long number long, and its last digits exact. */
const shortened = (/** @type {string} */ digits) =>
  Number(digits.length > 15 ? `1${digits.slice(-14)}` : digits);

export const pluralRules = remembered((/** @type {string} */ path) => {
  const [kind, locale] = path.split('/');
  const rules = Object.entries(entryFor(table(kind), locale) ?? {}).flatMap(([key, text]) => {
    const condition = text.split('@')[0].trim();
    if (!condition) return [];
    const ways = condition.split(' or ');
    return {
      category: key.slice('pluralRule-count-'.length),
      ways: ways.map((/** @type {string} */ way) => way.split(' and ').map(compileRelation)),
    };
  });
  return {
    categories: [...rules.map((rule) => rule.category).sort(), 'other'],
    /**
     * @param {{integer: string, fraction: string}} digits As they are shown.
     * @param {number} exponent The power of ten that they are shown with.
     */
    select({ integer, fraction }, exponent = 0) {
      if (exponent > 0) {
        integer += fraction.slice(0, exponent).padEnd(exponent, '0');
        fraction = fraction.slice(exponent);
      }
      const significant = fraction.replace(/0+$/, '');
      const [i, f, t] = [integer, fraction, significant].map(shortened);
      // A rule can tell only that `n` has a fraction, and not which.
      const n = t ? i + 0.5 : i;
      const [v, w] = [fraction.length, significant.length];
      const operands = { n, i, f, t, v, w, c: exponent, e: exponent };
      /** @param {((operands: Operands) => boolean)[]} way */
      const holds = (way) => way.every((relation) => relation(operands));
      return rules.find((rule) => rule.ways.some(holds))?.category ?? 'other';
    },
  };
});

/** @type {(locale: string, start: string, end: string) => string} */
export const pluralOfRange = (locale, start, end) =>
  entryFor(table('plural-ranges'), locale)?.[`pluralRange-start-${start}-end-${end}`] ?? 'other';

/** @type {(forms: any, stem: string, category: string) => string | undefined} */
export const pluralForm = (forms, stem, category) =>
  forms?.[`${stem}-count-${category}`] ?? forms?.[`${stem}-count-other`];
