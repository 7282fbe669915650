// What `node` prints for an error that nothing caught.

import { missingGlobalNote } from '../failure.js';
import { inspect } from '../inspect/inspect.js';
import { sourceLine } from '../listings.js';
import { native } from '../native.js';
import { process } from '../node/process.js';
import { isError } from '../node/types.js';
import { userFrames } from '../stack.js';

/** A longer line, as in a minified file, would bury the error. */
const MAX_LINE = 1000;

/** @param {any} error */
function location(error) {
  const [frame] = userFrames(error.stack);
  const line = frame && sourceLine(frame.file, frame.line);
  if (!line) return '';
  const margin = line.slice(0, frame.column - 1).replace(/[^\t]/g, ' ');
  return `${frame.file}:${frame.line}\n${line.length > MAX_LINE ? '' : `${line}\n${margin}^\n`}\n`;
}

/** @param {unknown} thrown */
function describe(thrown) {
  // The engine throws null when it has no room even for the error.
  if (thrown === null && native.ranOutOfMemory()) return 'InternalError: out of memory';
  if (!isError(thrown)) return `\n${typeof thrown === 'string' ? thrown : inspect(thrown)}`;
  const { stack } = /** @type {Error} */ (thrown);
  const inspected = inspect(thrown, { customInspect: false, depth: 5 });
  // `inspect` brackets an error that has no frames, where Node's would have frames of its own.
  const shown = inspected.replace(`[${stack}]`, () => `${stack}`);
  return [location(thrown) + shown, ...missingGlobalNote(thrown)].join('\n');
}

/** @param {unknown} thrown */
export const crashReport = (thrown) => `${describe(thrown)}\n\nNode.js ${process.version}\n`;
