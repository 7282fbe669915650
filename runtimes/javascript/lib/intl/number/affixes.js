// CLDR's number patterns, such as `¤#,##0.00;(¤#,##0.00)`: what goes around the digits.

import { remembered } from '../data.js';
import { literal, trimmed, unquoted } from '../parts.js';

/** @typedef {import('../parts.js').Part} Part */

/** @typedef {{prefix: Part[], suffix: Part[], hasNumber: boolean}} Affixes */

export const parsePattern = remembered((/** @type {string} */ pattern) => {
  const [positive, negative] = pattern.split(';').map((side) => {
    const [, prefix, number, suffix] = /** @type {string[]} */ (
      /^((?:'[^']*'|[^#0])*)((?:[#0,.]*[#0])?)(.*)$/s.exec(side)
    );
    return { prefix, number, suffix };
  });
  const groups = positive.number.split('.')[0].split(',').slice(1);
  return {
    positive,
    negative: /** @type {typeof positive | undefined} */ (negative),
    firstGroup: groups.at(-1)?.length ?? 3,
    otherGroups: groups[0]?.length ?? 3,
  };
});

/**
 * @param {string} pattern
 * @param {string[]} signs Names of symbols, such as `minusSign`.
 * @param {Record<string, Part[]>} symbols What each sign, `¤` and `%` stand for.
 * @param {string} textType The type of the pattern's own words.
 * @returns {Affixes}
 */
export function affixesOf(pattern, signs, symbols, textType) {
  const { positive, negative } = parsePattern(pattern);
  const placesSign = negative && (negative.prefix + negative.suffix).includes('-');
  const usesNegative = negative && (signs.includes('minusSign') || (signs.length && placesSign));
  const side = usesNegative ? negative : positive;
  /** @param {string} affix */
  const expand = (affix) =>
    (affix.match(/[-¤%]|(?:'[^']*'|[^-¤%'])+/g) ?? []).flatMap((piece) => {
      if (piece === '-' && (usesNegative || textType === 'literal')) return signParts;
      if (piece === '¤' || piece === '%') return symbols[piece];
      const text = piece.replace(/'[^']*'/g, unquoted);
      return textType === 'literal' ? literal(text) : trimmed(textType, text);
    });
  const signParts = signs.flatMap((sign) => symbols[sign]);
  return {
    prefix: [...(usesNegative ? [] : signParts), ...expand(side.prefix)],
    suffix: expand(side.suffix),
    hasNumber: side.number !== '',
  };
}

/** @type {(symbol: Part | undefined, digits: Part | undefined, edge: RegExp) => Part[]} */
const gap = (symbol, digits, edge) =>
  symbol?.type === 'currency' &&
  /^(?:integer|fraction|exponentInteger)$/.test(digits?.type ?? '') &&
  edge.test(symbol.value)
    ? [literal('\xa0')]
    : [];

/**
 * A currency that is written in letters is kept apart from the digits.
 * @type {(affixes: Affixes, number: Part[]) => Part[]}
 */
export const surround = ({ prefix, suffix, hasNumber }, number) => {
  if (!hasNumber) return prefix;
  if (!prefix.length && !suffix.length) return number;
  const before = gap(prefix.at(-1), number[0], /[^\p{S}\p{Z}]$/u);
  const after = gap(suffix[0], number.at(-1), /^[^\p{S}\p{Z}]/u);
  return prefix.concat(before, number, after, suffix);
};
