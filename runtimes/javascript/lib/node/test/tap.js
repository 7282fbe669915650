// The TAP reporter.

import { yamlField } from './yaml.js';

/** @import { Reporter, Result } from './report.js' */

/** @type {Record<string, string>} */
const ESCAPES = { '\b': 'b', '\f': 'f', '\t': 't', '\n': 'n', '\r': 'r', '\v': 'v' };

/** @param {string} text */
const escape = (text) =>
  text.replace(/[\b\f\t\n\r\v]/g, (it) => `\\${ESCAPES[it]}`).replace(/[\\#]/g, '\\$&');

/** @param {string} text */
const comment = (text) => `# ${escape(text)}`;

/** @param {Result} result */
function directive({ skip, todo }) {
  const reason = skip || todo;
  if (!reason) return '';
  return ` # ${skip ? 'SKIP' : 'TODO'}${reason === true ? '' : ` ${escape(reason)}`}`;
}

/** @type {(result: Result, number: number) => string[]} */
const lines = (result, number) => {
  const { name, children, failure } = result;
  const nested = children.flatMap((child, index) => lines(child, index + 1));
  if (children.length > 0) nested.push(`1..${children.length}`);
  const details = [
    `duration_ms: ${result.duration}`,
    ...(result.isSuite ? ["type: 'suite'"] : []),
    ...(failure ? yamlField('location', result.location) : []),
    ...(failure ? [...yamlField('failureType', failure.type), ...failure.fields] : []),
  ];
  return [
    comment(`Subtest: ${name}`),
    ...nested.map((line) => `    ${line}`),
    `${failure ? 'not ok' : 'ok'} ${number} - ${escape(name)}${directive(result)}`,
    ...['---', ...details, '...'].map((line) => `  ${line}`),
    ...result.notes.map(comment),
  ];
};

/** @type {Reporter} */
export const tap = {
  heading: ['TAP version 13'],
  output: comment,
  result: lines,
  ending: (results, notes) => [`1..${results.length}`, ...notes.map(comment)],
};
