// Currencies and units of measure: their codes, symbols and names.

import { localeTable, table } from '../data.js';
import { fill, trimmed } from '../parts.js';
import { pluralForm } from '../plurals.js';

/** @typedef {import('../parts.js').Part} Part */

/**
 * Puts a name beside a formatted number, in the form for a plural category.
 * @typedef {(number: Part[], category: string) => Part[]} Namer
 */

/** @type {(pattern: string, type: string, number: Part[]) => Part[]} */
const named = (pattern, type, number) => {
  const [before, after] = pattern.split('{0}');
  // Some forms, such as Arabic's for two of something, hold no number.
  if (after === undefined) return trimmed(type, before);
  return [...trimmed(type, before), ...number, ...trimmed(type, after)];
};

/** @type {(units: object, unit: string) => any} */
const formsOf = (units, unit) =>
  Object.entries(units).find(([key]) => key.slice(key.indexOf('-') + 1) === unit)?.[1];

export const simpleUnits = () =>
  Object.keys(localeTable('units', 'en').long)
    .filter((key) => !/\bper\b/.test(key))
    .map((key) => key.slice(key.indexOf('-') + 1))
    .sort();

/** @param {string} unit */
export function isUnit(unit) {
  const [known, pieces] = [simpleUnits(), unit.split('-per-')];
  return pieces.length <= 2 && pieces.every((piece) => known.includes(piece));
}

/** @type {(locale: string, unit: string, width: string) => Namer} */
export const unitNamer = (locale, unit, width) => {
  const units = localeTable('units', locale)[width];
  let [forms, per] = [formsOf(units, unit), '{0}'];
  if (!forms) {
    const [above, below] = unit.split('-per-').map((piece) => formsOf(units, piece));
    const name = pluralForm(below, 'unitPattern', 'one')?.replace('{0}', '').trim() ?? '';
    [forms, per] = [
      above,
      below.perUnitPattern ?? fill(units.per.compoundUnitPattern, '{0}', name),
    ];
  }
  return (number, category) =>
    named(fill(per, pluralForm(forms, 'unitPattern', category) ?? '{0}'), 'unit', number);
};

/** @param {string} code */
export const currencyDigits = (code) => Number(table('currency-digits')[code]?._digits ?? 2);

/** @type {(locale: string, code: string) => Record<string, string | undefined>} */
export const currencyFacts = (locale, code) => localeTable('currencies', locale)[code] ?? {};

/**
 * A currency with a pattern of its own takes the separators of the locale that gave it that pattern.
 * @type {(locale: string, code: string) => {decimal?: string, group?: string}}
 */
export const separatorsWithPattern = (locale, code) => {
  const { pattern } = currencyFacts(locale, code);
  if (!pattern) return {};
  const parent = table('locales')[locale];
  return parent && currencyFacts(parent, code).pattern === pattern
    ? separatorsWithPattern(parent, code)
    : localeTable('numbers', locale)['symbols-numberSystem-latn'];
};

/** @type {(locale: string, code: string, display: string) => string} */
export const currencySymbol = (locale, code, display) => {
  const facts = currencyFacts(locale, code);
  if (display === 'narrowSymbol') return facts['symbol-alt-narrow'] ?? facts.symbol ?? code;
  return display === 'code' ? code : (facts.symbol ?? code);
};

/** @type {(locale: string, code: string) => Namer} */
export const currencyNamer = (locale, code) => {
  const facts = currencyFacts(locale, code);
  const formats = localeTable('numbers', locale)['currencyFormats-numberSystem-latn'];
  return (number, category) => {
    const name = pluralForm(facts, 'displayName', category) ?? facts.displayName ?? code;
    const pattern = pluralForm(formats, 'unitPattern', category) ?? '{0} {1}';
    return named(fill(pattern, '{0}', name), 'currency', number);
  };
};
