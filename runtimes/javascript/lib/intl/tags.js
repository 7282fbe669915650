// Language tags: their syntax, their canonical form, and the subtags that they imply.

import { findIn, own, remembered, table } from './data.js';

/**
 * @typedef {object} Tag
 * @property {string} language
 * @property {string} [script]
 * @property {string} [region]
 * @property {string[]} variants
 * @property {Record<string, string>} keywords Of the `-u-` extension. Its attributes have the key ''.
 * @property {string[]} extensions The others, each with its letter.
 */

const SYNTAX = new RegExp(
  String.raw`^([a-z]{2,3}|[a-z]{5,8})(?:-([a-z]{4}))?(?:-([a-z]{2}|\d{3}))?` +
    String.raw`((?:-(?:[a-z\d]{5,8}|\d[a-z\d]{3}))*)((?:-[a-wyz\d](?:-[a-z\d]{2,8})+)*)` +
    String.raw`(?:-(x(?:-[a-z\d]{1,8})+))?$`,
);

/** @type {Record<string, string>} */
const KEYWORD_ALIASES = {
  true: '',
  yes: '',
  islamicc: 'islamic-civil',
  'ethiopic-amete-alem': 'ethioaa',
};

/** @param {string} word */
const capitalised = (word) => word[0].toUpperCase() + word.slice(1).toLowerCase();

/** @param {string[]} items */
const repeats = (items) => new Set(items).size < items.length;

/** @type {(text: string) => Tag | undefined} */
export const parseTag = (text) => {
  const match = SYNTAX.exec(text.toLowerCase());
  if (!match) return undefined;
  const [, language, script, region, variantText, extensionText, privateUse] = match;
  const variants = variantText.split('-').slice(1).sort();
  const all = extensionText.split(/-(?=\w-)/).slice(1);
  if (repeats(variants) || repeats(all.map((it) => it[0]))) return undefined;
  /** @type {Record<string, string>} */
  const keywords = {};
  const unicode = all.find((it) => it[0] === 'u')?.slice(1) ?? '';
  for (const [, key = '', value] of unicode.matchAll(/(?:-(\w\w)\b|^(?=-))((?:-\w{3,})*)/g)) {
    keywords[key] ??= own(KEYWORD_ALIASES, value.slice(1)) ?? value.slice(1);
  }
  return {
    language,
    script: script && capitalised(script),
    region: region?.toUpperCase(),
    variants,
    keywords,
    extensions: [...all.filter((it) => it[0] !== 'u'), ...(privateUse ? [privateUse] : [])],
  };
};

/** @param {(string | undefined)[]} subtags */
export const hyphenated = (...subtags) => subtags.filter(Boolean).join('-');

/** @param {Tag} tag */
export const baseName = (tag) => hyphenated(tag.language, tag.script, tag.region, ...tag.variants);

/** @param {Tag} tag */
export function printTag(tag) {
  const keys = Object.keys(tag.keywords).sort();
  const unicode = hyphenated(...keys.flatMap((key) => [key, tag.keywords[key]]));
  const extensions = [...tag.extensions, ...(unicode ? [`u-${unicode}`] : [])].sort();
  const isPrivate = (/** @type {string} */ it) => Number(it[0] === 'x');
  return hyphenated(baseName(tag), ...extensions.sort((a, b) => isPrivate(a) - isPrivate(b)));
}

/** @type {(tag: Tag) => Tag} */
export const maximized = (tag) => {
  const { language, script, region } = tag;
  for (const subtags of [[script, region], [script], [region], []]) {
    const likely = findIn('likely-subtags', hyphenated(language, ...subtags))?.split('-');
    if (!likely) continue;
    return {
      ...tag,
      language: language === 'und' ? likely[0] : language,
      script: script ?? likely[1],
      region: region ?? likely[2],
    };
  }
  return tag;
};

/** @type {(tag: Tag) => Tag} */
export const minimized = (tag) => {
  const full = maximized(tag);
  const bare = { ...full, script: undefined, region: undefined };
  const trials = [bare, { ...bare, region: full.region }, { ...bare, script: full.script }];
  return trials.find((trial) => baseName(maximized(trial)) === baseName(full)) ?? full;
};

/** @type {(tag: Tag) => Tag} */
export const withoutAliases = (tag) => {
  const { language, region } = tag;
  const isPlain = !tag.script && !tag.variants.length;
  if (isPlain && Object.hasOwn(table('locales'), hyphenated(language, region))) return tag;
  if (isPlain && language === 'en' && region === 'US') return tag;
  /** @type {(kind: string, name?: string) => string | undefined} */
  const alias = (kind, name = '') => own(table('aliases')[`${kind}Alias`], name)?._replacement;
  const result = { ...tag, script: alias('script', tag.script) ?? tag.script };
  for (const second of [...tag.variants, region, undefined]) {
    const better = parseTag(alias('language', hyphenated(language, second)) ?? '');
    if (!better) continue;
    result.language = better.language;
    result.script ??= better.script;
    result.region = second === region ? better.region : (region ?? better.region);
    result.variants = tag.variants.filter((it) => it !== second);
    break;
  }
  result.variants = result.variants.map((it) => alias('variant', it) ?? it).sort();
  const successors = alias('territory', result.region)?.split(' ');
  if (successors) {
    const likely = maximized({ ...result, region: undefined }).region;
    result.region = successors.find((it) => it === likely) ?? successors[0];
  }
  return result;
};

/** The result is shared, so must not be changed. */
export const canonicalTag = remembered((/** @type {string} */ text) => {
  const tag = parseTag(text);
  if (!tag) throw new RangeError('Incorrect locale information provided');
  return withoutAliases(tag);
});

/** @param {any} locales */
export function getCanonicalLocales(locales) {
  if (locales === undefined) return [];
  if (locales === null) throw new TypeError('Incorrect locale information provided');
  const isOne = typeof locales === 'string' || locales[Symbol.toStringTag] === 'Intl.Locale';
  /** @type {Set<string>} */
  const tags = new Set();
  Array.prototype.forEach.call(isOne ? [locales] : locales, (item) => {
    if (typeof item !== 'string' && Object(item) !== item) {
      throw new TypeError('Language ID should be string or object.');
    }
    tags.add(printTag(canonicalTag(`${item}`)));
  });
  return [...tags];
}
