// `AssertionError`, and the messages that it writes for itself.

import { inspect } from '../inspect/inspect.js';

const MAX_INLINE_LENGTH = 12;
const MAX_POINTED_LENGTH = 80;
const CONTEXT_LINES = 5;

/**
 * One property a line, so that two values can be compared by line.
 * @type {(value: unknown, customInspect?: boolean) => string}
 */
const expand = (value, customInspect = false) =>
  inspect(value, {
    compact: false,
    customInspect,
    depth: 1000,
    maxArrayLength: Infinity,
    sorted: true,
    getters: true,
  });

/** @type {(actual: string[], expected: string[]) => string} */
const difference = (actual, expected) => {
  const shortest = Math.min(actual.length, expected.length);
  let head = 0;
  while (head < shortest && actual[head] === expected[head]) head++;
  let tail = 0;
  while (head + tail < shortest && actual.at(-1 - tail) === expected.at(-1 - tail)) tail++;
  const added = actual.slice(head, actual.length - tail);
  const removed = expected.slice(head, expected.length - tail);

  const lines = head > CONTEXT_LINES ? ['...'] : [];
  for (const line of actual.slice(Math.max(head - CONTEXT_LINES, 0), head)) lines.push(`  ${line}`);
  let minuses = [];
  for (let i = 0; i < Math.max(added.length, removed.length); i++) {
    // A trailing comma only says that another entry follows.
    if (added[i]?.replace(/,$/, '') === removed[i]?.replace(/,$/, '')) {
      lines.push(...minuses, `  ${added[i].endsWith(',') ? added[i] : removed[i]}`);
      minuses = [];
    } else {
      if (i < added.length) lines.push(`+ ${added[i]}`);
      if (i < removed.length) minuses.push(`- ${removed[i]}`);
    }
  }
  const after = actual.slice(actual.length - tail).slice(0, CONTEXT_LINES);
  return lines
    .concat(
      minuses,
      after.map((line) => `  ${line}`),
      tail > CONTEXT_LINES ? ['...'] : [],
    )
    .join('\n');
};

/** @type {(heading: string, actual: unknown, expected: unknown) => string} */
const describeMismatch = (heading, actual, expected) => {
  let [got, wanted] = [expand(actual), expand(expected)];
  // What sets two URLs apart, for one, is in private fields.
  if (got === wanted) [got, wanted] = [expand(actual, true), expand(expected, true)];
  if (got === wanted) return `Values have same structure but are not reference-equal:\n\n${got}\n`;
  const arePrimitive = Object(actual) !== actual && Object(expected) !== expected;
  if (arePrimitive && got.length + wanted.length <= MAX_INLINE_LENGTH) {
    return `${heading}\n\n${got} !== ${wanted}\n`;
  }
  const listing = `${heading}\n+ actual - expected\n\n${difference(got.split('\n'), wanted.split('\n'))}`;
  if (/\n/.test(got + wanted) || got.length + wanted.length >= MAX_POINTED_LENGTH) return listing;
  let same = 0;
  while (got[same] === wanted[same]) same++;
  return same > 2 ? `${listing}\n  ${' '.repeat(same)}^` : listing;
};

/** @type {(operator: string | undefined, actual: unknown, expected: unknown) => string} */
const describe = (operator, actual, expected) => {
  switch (operator) {
    case 'strictEqual':
      return describeMismatch('Expected values to be strictly equal:', actual, expected);
    case 'deepStrictEqual':
      return describeMismatch('Expected values to be strictly deep-equal:', actual, expected);
    case 'deepEqual':
      return `Expected values to be loosely deep-equal:\n\n${expand(actual)}\n\nshould loosely deep-equal\n\n${expand(expected)}`;
    case 'notStrictEqual':
      return `Expected "actual" to be strictly unequal to: ${expand(actual)}`;
    case 'notDeepStrictEqual':
      return `Expected "actual" not to be strictly deep-equal to:\n\n${expand(actual)}\n`;
    case 'notDeepEqual':
      return `Expected "actual" not to be loosely deep-equal to:\n\n${expand(actual)}`;
    default:
      return `${expand(actual)} ${operator} ${expand(expected)}`;
  }
};

export class AssertionError extends Error {
  /**
   * @param {{message?: unknown, actual?: unknown, expected?: unknown, operator?: string}} options
   */
  constructor({ message, actual, expected, operator }) {
    const isGenerated = message === undefined || message === null;
    super(isGenerated ? describe(operator, actual, expected) : String(message));
    Object.defineProperty(this, 'name', {
      value: 'AssertionError',
      writable: true,
      configurable: true,
    });
    this.generatedMessage = isGenerated;
    this.code = 'ERR_ASSERTION';
    this.actual = actual;
    this.expected = expected;
    this.operator = operator;
  }
}
