// The YAML that TAP's details are written in.

import { inspect } from '../../inspect/inspect.js';
import { isError, types } from '../types.js';

/** @type {(name: string, value: any, ancestors?: object[]) => string[]} */
export const yamlField = (name, value, ancestors = []) => {
  if (value === undefined) return [];
  if (value === null) return [`${name}: ~`];
  if (typeof value === 'string' && value.includes('\n')) {
    return [`${name}: |-`, ...value.split('\n').map((line) => `  ${line}`)];
  }
  if (typeof value !== 'object') return [`${name}: ${inspect(value, { breakLength: Infinity })}`];
  if (ancestors.includes(value)) return [`${name}: <Circular>`];
  if (types.isDate(value)) return [`${name}: ${inspect(value)}`];
  const entries = Object.entries(value);
  if (isError(value)) entries.push(['error', value.message], ['name', value.name]);
  const lines = entries.flatMap(([key, inner]) => yamlField(key, inner, [...ancestors, value]));
  return [`${name}:`, ...lines.map((line) => `  ${line}`)];
};
