// Describes whatever a cell threw.

import { inspect } from './inspect/inspect.js';
import { sourceLine } from './listings.js';
import { native } from './native.js';
import { isError } from './node/types.js';
import { userFrames } from './stack.js';

/** @import { Failure } from './host.js' */

// Under a megabyte even if every character needs an escape.
const MAX_TEXT = 100_000;
const MAX_LINE = 200;
const MAX_CAUSES = 5;

const COMMONJS_NAME = /^(require|module|exports|__dirname|__filename) is not defined$/;
const MISSING_GLOBAL = /^(WebAssembly) is not defined$/;

/** @param {string} text */
const bounded = (text) =>
  text.length > MAX_TEXT
    ? `${text.slice(0, MAX_TEXT / 2)}\n[…]\n${text.slice(-MAX_TEXT / 2)}`
    : text;

/** @type {(line: string, column: number) => string} */
const excerpt = (line, column) => {
  if (line.length <= MAX_LINE) return line.trim();
  const start = Math.max(0, column - MAX_LINE / 2);
  const end = start + MAX_LINE;
  return `${start ? '…' : ''}${line.slice(start, end).trim()}${end < line.length ? '…' : ''}`;
};

/** @param {unknown} stack */
function frameLines(stack) {
  const lines = [];
  let previous = '';
  let repeats = 0;
  for (const frame of userFrames(stack)) {
    repeats = frame.text === previous ? repeats + 1 : 0;
    previous = frame.text;
    if (repeats === 1) lines.push('    [the frame above repeats]');
    if (repeats > 0) continue;
    lines.push(frame.text);
    const line = sourceLine(frame.file, frame.line);
    if (line?.trim()) lines.push(`      ${excerpt(line, frame.column)}`);
  }
  return lines;
}

/**
 * One line or none.
 * @param {unknown} error
 */
export function missingGlobalNote(error) {
  if (!(error instanceof ReferenceError)) return [];
  const [, name] = COMMONJS_NAME.exec(String(error.message)) ?? [];
  if (name && !('require' in globalThis)) {
    const rule = 'A file is an ES module if it ends in .mjs, if package.json has "type": "module",';
    return [`${name} is not defined in ES module scope. ${rule} or if it uses import or export.`];
  }
  const missing = MISSING_GLOBAL.exec(String(error.message));
  return missing ? [`${missing[1]} is not available in this sandbox.`] : [];
}

/** @type {(name: string, message: string, details?: string[]) => Failure} */
export const failure = (name, message, details = []) => ({
  name: bounded(name),
  message: bounded(message),
  traceback: bounded([message ? `${name}: ${message}` : name, ...details].join('\n')),
});

/**
 * @param {any} thrown
 * @returns {Failure}
 */
export function describeThrown(thrown, depth = 0) {
  // The engine throws null when it has no room even for the error.
  if (thrown === null && native.ranOutOfMemory()) return failure('InternalError', 'out of memory');
  if (!isError(thrown)) {
    const message = typeof thrown === 'string' ? thrown : inspect(thrown);
    return failure('Error', message, depth ? [] : ['    (the thrown value is not an Error)']);
  }
  const message = String(thrown.message);
  const details = frameLines(thrown.stack);
  details.push(...missingGlobalNote(thrown));
  if (depth < MAX_CAUSES) {
    if (thrown.cause !== undefined) {
      const cause = isError(thrown.cause)
        ? describeThrown(thrown.cause, depth + 1).traceback
        : inspect(thrown.cause);
      details.push(`Caused by: ${cause}`);
    }
    if (thrown instanceof AggregateError) {
      for (const part of thrown.errors.slice(0, MAX_CAUSES)) {
        details.push(`Includes: ${describeThrown(part, MAX_CAUSES).traceback}`);
      }
    }
  }
  return failure(String(thrown.name), message, details);
}

/** @param {any} thrown The engine's own error, which knows where the cell was. */
export function describeInterrupt(thrown) {
  const stack = native.className(thrown) === 'Error' ? thrown.stack : '';
  return failure('Interrupted', 'the cell was stopped before it finished', frameLines(stack));
}
