// `Intl.DisplayNames`.

import { localeTable, own, table } from './data.js';
import { currencyFacts, currencySymbol } from './number/measures.js';
import { Options, WIDTHS, withoutUndefined } from './options.js';
import { fill } from './parts.js';
import { Choice, service } from './service.js';
import { baseName, canonicalTag, hyphenated, parseTag } from './tags.js';

/** @typedef {{locale: string, style: string, isDialect: boolean}} Manner */

const FIELD =
  /^(?:era|year|quarter|month|weekOfYear|weekday|day|dayPeriod|hour|minute|second|timeZoneName)$/;

/** Where CLDR's key for a field or a calendar is not its code. */
const KEYS = {
  weekOfYear: 'week',
  dayPeriod: 'dayperiod',
  timeZoneName: 'zone',
  gregory: 'gregorian',
  ethioaa: 'ethiopic-amete-alem',
};

/** @type {(kind: string, code: string, manner: Manner) => string | undefined} */
const lookUp = (kind, code, { locale, style }) => {
  const names = localeTable(kind, locale);
  return (style === 'long' ? undefined : own(names, `${code}-alt-short`)) ?? own(names, code);
};

/** @type {(code: string, manner: Manner) => string | undefined} */
const languageName = (code, manner) => {
  const { language, script, region, variants } = canonicalTag(code);
  const dialects = manner.isDialect ? [[script, region], [script], [region]] : [];
  const merged = [...dialects.filter((it) => it.every(Boolean)), []].find((subtags) =>
    lookUp('languages', hyphenated(language, ...subtags), manner),
  );
  if (!merged) return undefined;
  const name = lookUp('languages', hyphenated(language, ...merged), manner) ?? '';
  const details = [
    ['scripts', script],
    ['regions', region],
    ...variants.map((it) => ['variants', it.toUpperCase()]),
  ]
    .filter(([, subtag]) => subtag && !merged.includes(subtag))
    .map(([kind = '', subtag = '']) => lookUp(kind, subtag, manner) ?? subtag);
  if (!details.length) return name;
  const { localePattern, localeSeparator } = localeTable(
    'names',
    manner.locale,
  ).localeDisplayPattern;
  const list = details.reduce((all, detail) => fill(localeSeparator, all, detail));
  const brackets = { '(': '[', ')': ']', '（': '［', '）': '］' };
  return fill(
    localePattern,
    name,
    list.replace(/[()（）]/g, (it) => own(brackets, it)),
  );
};

/**
 * For each type, the canonical form of a code if it is valid, and the name for that.
 * @type {Record<string, [(code: string) => string | false | undefined, (code: string, manner: Manner) => string | undefined]>}
 */
const TYPES = {
  language: [
    (code) => parseTag(code) && !/-\w-/.test(code) && baseName(canonicalTag(code)),
    languageName,
  ],
  region: [
    (code) => /^(?:[a-z]{2}|\d{3})$/i.test(code) && code,
    (code, manner) =>
      lookUp(
        'regions',
        own(table('aliases').territoryAlias, code)?._replacement.split(' ')[0] ?? code,
        manner,
      ),
  ],
  script: [
    (code) => /^[a-z]{4}$/i.test(code) && code,
    (code, manner) => lookUp('scripts', code, manner),
  ],
  currency: [
    (code) => /^[a-z]{3}$/i.test(code) && code.toUpperCase(),
    (code, { locale, style }) => {
      const name = currencyFacts(locale, code).displayName;
      if (!name || style === 'long') return name;
      return currencySymbol(locale, code, style === 'narrow' ? 'narrowSymbol' : 'symbol');
    },
  ],
  calendar: [
    (code) => /^[a-z\d]{3,8}(?:-[a-z\d]{3,8})*$/i.test(code) && code.toLowerCase(),
    (code, { locale }) =>
      own(localeTable('names', locale).types?.calendar ?? {}, own(KEYS, code) ?? code),
  ],
  dateTimeField: [
    (code) => FIELD.test(code) && code,
    (code, { locale, style }) => {
      const key = own(KEYS, code) ?? code;
      return localeTable('fields', locale)[style === 'long' ? key : `${key}-${style}`].displayName;
    },
  ],
};

export const DisplayNames = service(
  class DisplayNames {
    #settings;
    #manner;

    /**
     * @param {unknown} locales
     * @param {unknown} given
     */
    constructor(locales, given) {
      const options = Options.strict('Intl.DisplayNames', given);
      const locale = new Choice(locales, options);
      const style = options.choice('style', WIDTHS, 'long');
      const type = options.choice('type', Object.keys(TYPES));
      if (!type) throw new TypeError('invalid_argument');
      const fallback = options.choice('fallback', ['code', 'none'], 'code');
      const display = options.choice('languageDisplay', ['dialect', 'standard'], 'dialect');
      const languageDisplay = type === 'language' ? display : undefined;
      this.#settings = { locale: locale.name, style, type, fallback, languageDisplay };
      this.#manner = { locale: locale.data, style, isDialect: display === 'dialect' };
    }

    resolvedOptions() {
      return withoutUndefined(this.#settings);
    }

    /** @param {unknown} given */
    of(given) {
      const { type, fallback } = this.#settings;
      const [canonical, nameOf] = TYPES[type];
      const code = canonical(`${given}`);
      if (!code) throw new RangeError('invalid_argument');
      return nameOf(code, this.#manner) ?? (fallback === 'code' ? code : undefined);
    }
  },
);
