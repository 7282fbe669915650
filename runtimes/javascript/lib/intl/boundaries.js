// Where graphemes, words and sentences end, by the rules of UAX 29.

import { unavailable } from '../errors.js';

const { raw } = String;

const SKIN_TONE = raw`\p{Emoji_Modifier}`;
const EXTEND = raw`[\p{Grapheme_Extend}${SKIN_TONE}]`;
const PICTURE = raw`\p{Extended_Pictographic}`;
const FLAG = raw`\p{Regional_Indicator}{2}`;
const NEWLINE = raw`\r\n|[\n\r\x85\u2028\u2029]`;

function graphemePattern() {
  const prepend = raw`[\u0600-\u0605\u06dd\u070f\u0890\u0891\u08e2\u0d4e\u{110bd}\u{110cd}]`;
  const control = raw`(?!${prepend}|${EXTEND}|\u200d)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]`;
  const [lead, vowel] = [raw`[\u1100-\u115f\ua960-\ua97c]`, raw`[\u1160-\u11a7\ud7b0-\ud7c6]`];
  const tail = raw`[\u11a8-\u11ff\ud7cb-\ud7fb]`;
  const hangul = raw`${lead}*(?:[\uac00-\ud7a3]|${vowel})${vowel}*${tail}*|${lead}+|${tail}+`;
  const emoji = raw`${PICTURE}(?:${EXTEND}*\u200d${PICTURE})*`;
  const consonant =
    raw`[\u0915-\u0939\u0958-\u095f\u0978-\u097f\u0995-\u09b9\u09dc-\u09df\u09f0\u09f1\u0a95-\u0ab9` +
    raw`\u0b15-\u0b39\u0b5c-\u0b5f\u0c15-\u0c39\u0d15-\u0d3a\u1000-\u102a\u1780-\u17b3]`;
  const linker = raw`[\u094d\u09cd\u0acd\u0b4d\u0c4d\u0d4d\u1039\u17d2]`;
  const joining = raw`(?:(?!\u200c)${EXTEND}|\u200d){0,30}`;
  const conjunct = `${consonant}(?:${joining}${linker}${joining}${consonant})+`;
  const core = `${hangul}|${FLAG}|${emoji}|${conjunct}|(?!${control})[^]`;
  const mark = raw`${EXTEND}|(?![\u102b\u102c\u1038])[\p{Mc}\u0e33\u0eb3\u200d]`;
  return raw`\r\n|${prepend}*(?:${core})(?:${mark})*|[^]`;
}

/** Scripts with no spaces, whose words ICU finds in dictionaries. */
const UNSPACED = raw`[\p{sc=Han}\p{sc=Hira}\p{sc=Kana}\p{sc=Thai}\p{sc=Laoo}\p{sc=Khmr}\p{sc=Mymr}]`;

const ATTACHED = raw`(?:(?!\u200b)[\p{M}\p{Cf}${SKIN_TONE}\uff9e\uff9f])*`;

function wordPattern() {
  const hangul = raw`[\uac00-\ud7a3]`;
  const letter = raw`(?!${UNSPACED}|${hangul})[\p{L}\p{Nl}\u05f3]${ATTACHED}`;
  const digit = raw`[\p{Nd}\u066b\u0600-\u0605\u06dd]${ATTACHED}`;
  const inLetters = raw`[.':\xb7\u05f4\u2018\u2019\u2024\u2027\uff07\uff0e]${ATTACHED}`;
  const inDigits = raw`[.',;\u060c\u066c\u2018\u2019\u2044\uff07\uff0c\uff0e\uff1b]${ATTACHED}`;
  const pieces = [
    `${letter}(?:${inLetters}(?=${letter}))?`,
    `${digit}(?:${inDigits}(?=${digit}))?`,
    raw`[\p{Pc}\u202f]${ATTACHED}`,
  ];
  const spaces = raw`[ \u1680\u2000-\u2006\u2008-\u200a\u205f\u3000]+`;
  const other = raw`(?:${hangul}+|${FLAG}|${spaces}|[^])${ATTACHED}`;
  return raw`${NEWLINE}|(?:(?:${pieces.join('|')})+|${other})(?:(?<=\u200d)${PICTURE}${ATTACHED})*`;
}

/** @type {(source: () => string) => (text: string, start: number) => number} */
const matcher = (source) => {
  /** @type {RegExp | undefined} */
  let pattern;
  return (text, start) => {
    pattern ??= new RegExp(source(), 'uy');
    pattern.lastIndex = start;
    pattern.test(text);
    return pattern.lastIndex;
  };
};

const endOfSpacedWord = matcher(wordPattern);
const NEEDS_DICTIONARY = new RegExp(`(?=\\p{L})${UNSPACED}`, 'uy');

/** @type {(text: string, start: number) => number} */
const endOfWord = (text, start) => {
  NEEDS_DICTIONARY.lastIndex = start;
  if (!NEEDS_DICTIONARY.test(text)) return endOfSpacedWord(text, start);
  throw unavailable(
    'Finding the words of Chinese, Japanese, Thai, Lao, Khmer or Burmese text',
    "Intl.Segmenter has no dictionaries; granularity: 'grapheme' works",
  );
};

const CLOSERS = raw`[\p{Ps}\p{Pe}\p{Pi}\p{Pf}"'\p{M}\p{Cf}]*`;
const STOP = new RegExp(
  raw`${NEWLINE}|(\p{Sentence_Terminal})(${CLOSERS}[\t\v\f\p{Zs}]*)(${NEWLINE})?`,
  'gu',
);
const CONTINUES = /[-,:;\u060c\u2013\u2014\u3001\uff0c\uff1a\uff1b\p{Sentence_Terminal}]/uy;
const LEADS_TO_LOWER_CASE = /[^\p{L}\p{Sentence_Terminal}\n\r\x85\u2028\u2029]*\p{Lowercase}/uy;
const IN_NUMBER_OR_INITIALS = /\p{Nd}|(?<=\p{Cased}\p{M}*.)\p{Uppercase}/uy;

/** @type {(text: string, start: number) => number} */
const endOfSentence = (text, start) => {
  STOP.lastIndex = start;
  for (let stop = STOP.exec(text); stop; stop = STOP.exec(text)) {
    const [, terminal, gap, newline] = stop;
    /** @param {RegExp} pattern */
    const follows = (pattern) => Object.assign(pattern, { lastIndex: STOP.lastIndex }).test(text);
    if (!terminal || newline) return STOP.lastIndex;
    const mayAbbreviate = '.\u2024\ufe52\uff0e'.includes(terminal);
    if (
      mayAbbreviate &&
      (follows(LEADS_TO_LOWER_CASE) || (!gap && follows(IN_NUMBER_OR_INITIALS)))
    ) {
      continue;
    }
    if (!follows(CONTINUES)) return STOP.lastIndex;
  }
  return text.length;
};

/**
 * For each granularity, where the segment that starts at some place ends.
 * @type {Record<string, (text: string, start: number) => number>}
 */
export const SEGMENT_ENDS = {
  grapheme: matcher(graphemePattern),
  word: endOfWord,
  sentence: endOfSentence,
};
