// The languages that change case by rules of their own.

import { settings } from './settings.js';
import { getCanonicalLocales } from './tags.js';

/** @typedef {Record<string, (text: string) => string>} Preparations */

/** @type {Preparations} */
const TURKIC = {
  toLowerCase: (text) => text.replace(/İ|I\u0307/g, 'i').replaceAll('I', 'ı'),
  toUpperCase: (text) => text.replaceAll('i', 'İ'),
};

/**
 * Capitals have no accents, but for the word "or". A pair of vowels that an accent kept apart gets
 * a diaeresis instead.
 * @param {string} text
 */
const unaccentedGreek = (text) =>
  text.replace(/\p{sc=Greek}[\p{sc=Greek}\p{M}]*/gu, (word) => {
    const letters = word.normalize('NFD');
    if (/^η\u0301$/i.test(letters)) return word;
    return letters
      .replace(/([αεηιουω][\u0300\u0301\u0342][ιυ])(?!\p{M})/giu, '$1\u0308')
      .replace(/[\u0300\u0301\u0304\u0306\u0313\u0314\u0342]/g, '')
      .replaceAll('\u0345', 'ι')
      .normalize('NFC');
  });

/**
 * What to do to text before the usual change of case.
 * @type {Record<string, Preparations | undefined>}
 */
const PREPARATIONS = {
  az: TURKIC,
  tr: TURKIC,
  el: { toUpperCase: unaccentedGreek },
  // An accented i keeps its dot.
  lt: {
    toLowerCase: (text) =>
      text
        .replace(/[ÌÍĨ]/g, (letter) => letter.normalize('NFD'))
        .replace(/[IJĮ](?=[\u0300-\u0314])/g, '$&\u0307'),
    toUpperCase: (text) => text.replace(/(\p{Soft_Dotted})\u0307/gu, '$1'),
  },
};

/** @type {(text: string, method: 'toLowerCase' | 'toUpperCase', locales: unknown) => string} */
export const changeCase = (text, method, locales) => {
  const [language] = (getCanonicalLocales(locales)[0] ?? settings.language).split(/[-_.]/);
  return (PREPARATIONS[language]?.[method]?.(text) ?? text)[method]();
};
