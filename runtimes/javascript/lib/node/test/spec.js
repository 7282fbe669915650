// The spec reporter.

import { currentDirectory } from '../fs/calls.js';
import { path } from '../path.js';

/** @import { Reporter, Result } from './report.js' */

/** @param {string} line */
const indented = (line) => (line ? `  ${line}` : line);

/** @param {string} note */
const noted = (note) => `ℹ ${note}`;

/** @param {Result} result */
function title({ name, duration, skip, todo, failure }) {
  const mark = skip ? '﹣' : failure ? '✖' : '✔';
  const reason = skip || todo;
  const why = reason === true ? (skip ? 'SKIP' : 'TODO') : reason;
  return `${mark} ${name}${duration ? ` (${duration}ms)` : ''}${why ? ` # ${why}` : ''}`;
}

/** @param {Result} result */
const explanation = ({ failure }) =>
  failure && failure.type !== 'subtestsFailed'
    ? failure.shown.split('\n').map((line) => `  ${line}`)
    : [];

/** @type {(result: Result) => string[]} */
const lines = (result) => {
  const nested = result.children.flatMap(lines).map(indented);
  const why = explanation(result);
  return [
    ...(nested.length > 0 ? [`▶ ${result.name}`, ...nested] : []),
    title(result),
    ...(why.length > 0 ? [...(nested.length > 0 ? [''] : []), ...why, ''] : []),
    ...result.notes.map(noted),
  ];
};

/** @type {(result: Result) => string[]} */
const recap = (result) => {
  const nested = result.children.flatMap(recap);
  const why = explanation(result);
  if (why.length === 0) return nested;
  const { location } = result;
  const place = location?.startsWith('/') ? path.relative(currentDirectory(), location) : location;
  return [...nested, '', ...(place ? [`test at ${place}`] : []), title(result), ...why];
};

/** @type {Reporter} */
export const spec = {
  heading: [],
  output: (line) => line,
  result: lines,
  ending(results, notes) {
    const failures = results.flatMap(recap);
    return [
      ...notes.map(noted),
      ...(failures.length > 0 ? ['', '✖ failing tests:'] : []),
      ...failures,
    ];
  },
};
