// Formatted text as a list of typed parts.

/** @typedef {{type: string, value: string, source?: string, unit?: string}} Part */

const PADDED =
  /^([\s\u061c\u200e\u200f\u202a-\u202e]*)(.*?)([\s\u061c\u200e\u200f\u202a-\u202e]*)$/s;

/** @type {(value: string) => Part} */
export const literal = (value) => ({ type: 'literal', value });

/**
 * Spaces and direction marks around a field are not part of it.
 * @type {(type: string, text: string) => Part[]}
 */
export const trimmed = (type, text) => {
  const [, before, value, after] = /** @type {string[]} */ (PADDED.exec(text));
  return [literal(before), { type, value }, literal(after)].filter((part) => part.value);
};

/** @param {Part[]} parts */
export function joined(parts) {
  let text = '';
  for (const part of parts) text += part.value;
  return text;
}

/**
 * Copies parts for a caller, with no empty ones and no two literals in a row.
 * @param {Part[]} parts
 */
export function tidied(parts) {
  /** @type {Part[]} */
  const result = [];
  for (const part of parts) {
    const last = result.at(-1);
    if (last?.type === 'literal' && part.type === 'literal' && part.value) {
      last.value += part.value;
      if (last.source !== part.source) last.source = 'shared';
    } else if (part.value) result.push({ ...part });
  }
  return result;
}

/** @type {(parts: Part[], source: string) => Part[]} */
export const from = (parts, source) => parts.map((part) => ({ ...part, source }));

/**
 * Puts text in the place of `{0}`, `{1}` and so on.
 * @type {(pattern: string, ...values: string[]) => string}
 */
export const fill = (pattern, ...values) => pattern.replace(/\{(\d)\}/g, (_, at) => values[at]);

/** @type {(pattern: string, ...values: Part[][]) => Part[]} */
export const fillParts = (pattern, ...values) =>
  pattern.split(/\{(\d)\}/).flatMap((piece, at) => (at % 2 ? values[+piece] : literal(piece)));

/** @param {string} text A run in quotes, from a pattern. */
export const unquoted = (text) => (text === "''" ? "'" : text.slice(1, -1).replaceAll("''", "'"));
