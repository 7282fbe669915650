// Date patterns, such as `MMM d, y`, and their skeletons: which fields they show, and how.

import { remembered } from '../data.js';

/** The pattern letters of each field, from the largest to the smallest. */
const LETTERS = ['G', 'yY', 'ML', 'Ece', 'd', 'abB', 'hKHk', 'm', 's', 'S', 'zOvZ'];

export const Field = {
  era: 0,
  year: 1,
  month: 2,
  weekday: 3,
  day: 4,
  dayPeriod: 5,
  hour: 6,
  minute: 7,
  second: 8,
  fractionalSecond: 9,
  timeZoneName: 10,
};

/** How far each letter is from its field's usual one, in the units that ICU matches by. */
const REMOTENESS = /** @type {Record<string, number>} */ ({
  Y: 1,
  L: 1,
  e: 1,
  c: 2,
  b: 1,
  B: 3,
  K: 1,
  H: 10,
  k: 11,
  O: 1,
  Z: 1,
  v: 2,
});

/**
 * Each field's run of letters, by its number in `Field`.
 * @typedef {(string | undefined)[]} Skeleton
 */

/**
 * Runs of one letter, quoted text, and other text.
 * @param {string} pattern
 */
export const tokensOf = (pattern) =>
  Array.from(pattern.match(/([a-zA-Z])\1*|(?:'[^']*')+|[^a-zA-Z']+/g) ?? []);

const fieldOfLetter = remembered((/** @type {string} */ letter) =>
  LETTERS.findIndex((letters) => letters.includes(letter)),
);

/**
 * It is -1 for text.
 * @param {string} token
 */
export const fieldOf = (token) => fieldOfLetter(token[0]);

/** @param {string} run */
export const isNumeric = (run) => /^(?:[yYdhKHkmsS]|[MLce]{1,2}$)/.test(run);

/**
 * A number that is nearer for runs that look more alike.
 * @param {string} run
 */
export function styleOf(run) {
  const remoteness = (REMOTENESS[run[0]] ?? 0) * 16;
  if (isNumeric(run)) return 256 + remoteness + run.length;
  return -256 - remoteness - ({ 4: 4, 5: 1, 6: 2 }[run.length] ?? 3);
}

/** @type {(pattern: string) => Skeleton} */
export const skeletonOf = (pattern) => {
  /** @type {Skeleton} */
  const skeleton = LETTERS.map(() => undefined);
  for (const token of tokensOf(pattern)) if (fieldOf(token) >= 0) skeleton[fieldOf(token)] = token;
  const hour = skeleton[Field.hour];
  if (hour) {
    skeleton[Field.dayPeriod] = /[hK]/.test(hour) ? (skeleton[Field.dayPeriod] ?? 'a') : undefined;
  }
  if (skeleton[Field.minute] && skeleton[Field.fractionalSecond]) skeleton[Field.second] ??= 's';
  return skeleton;
};

/** @type {(pattern: string, change: (run: string, field: number) => string) => string} */
export const mapFields = (pattern, change) =>
  tokensOf(pattern)
    .map((token) => (fieldOf(token) < 0 ? token : change(token, fieldOf(token))))
    .join('');
