// Runs one cell, and reports how it ended.

import { plainText } from './display.js';
import { describeInterrupt, describeThrown, failure } from './failure.js';
import { defineGlobals, removeCellGlobals } from './globals.js';
import { ask } from './host.js';
import { EventLoop } from './loop.js';
import { forgetUnfinishedModules } from './modules/commonjs.js';
import { runMain } from './modules/main.js';
import { native } from './native.js';
import { abandonChildren, keepChildren, reapChildren } from './node/child-process/children.js';
import { path } from './node/path.js';
import { now } from './node/performance.js';
import { beginCell, beginProcess, emitExit, exitState, process } from './node/process.js';
import { dropTasks } from './schedule.js';
import { startCell } from './source.js';
import { sentAsTypeScript } from './typescript/resolve.js';

/** @import { Cell, Failure } from './host.js' */

let cellNumber = 0;
let isLastCell = false;
/** @type {[string, string | undefined][]} What the running cell's own variables have hidden. */
let hidden = [];

/** @param {[string, string | undefined][]} variables */
function setEnvironment(variables) {
  for (const [name, value] of variables) {
    if (value === undefined) delete process.env[name];
    else process.env[name] = value;
  }
}

/** @param {Cell} cell */
export function runCell(cell) {
  const { code, is_typescript: isTypeScript, script, args, fresh, copied, last, timeout } = cell;
  cellNumber++;
  isLastCell = last;
  if (fresh) {
    beginProcess(native.environment());
    setEnvironment(fresh);
    defineGlobals({ __dirname: process.cwd() });
  }
  if (copied?.reseed) native.reseed();
  setEnvironment(copied?.environment ?? []);
  const own = (/** @type {string} */ name) =>
    Object.hasOwn(process.env, name) ? process.env[name] : undefined;
  hidden = cell.environment.map(([name]) => [name, own(name)]);
  setEnvironment(cell.environment);
  reapChildren();
  const file = script && path.resolve(script);
  beginCell(file ? [file, ...args] : args, last);
  if (file && last) removeCellGlobals();

  const loop = new EventLoop({
    number: cellNumber,
    isLast: last,
    deadline: now() + timeout * 1000,
    timeout: timeout * 1000,
  });
  const name = file || `<cell-${cellNumber}>`;
  if (isTypeScript) sentAsTypeScript.add(name);
  const promise = file ? runMain(file, code) : startCell(code, name);
  let value;
  loop.run(promise, (result) => {
    if (!file && result.value !== undefined) value = plainText(result.value);
  });
  // Held back until now, because a timer might yet have failed the cell.
  if (value) ask({ value });
  if (last) emitExit();
}

/**
 * @param {boolean} threw
 * @param {unknown} thrown
 * @param {boolean} wasInterrupted
 * @returns {{error: Failure | null, exit_code: number}}
 */
function ending(threw, thrown, wasInterrupted) {
  if (wasInterrupted) return { error: describeInterrupt(thrown), exit_code: 1 };
  if (threw && !exitState.wasRequested) {
    const error = describeThrown(thrown);
    process.exitCode = 1;
    if (isLastCell) emitExit();
    return { error, exit_code: 1 };
  }
  const code = Number(process.exitCode ?? 0) & 0xff;
  return { error: code === 0 ? null : failure('SystemExit', String(code)), exit_code: code };
}

/**
 * If this throws, the glue calls it again with that exception.
 * @param {boolean} threw
 * @param {unknown} thrown
 * @param {boolean} wasInterrupted
 */
export function reportCell(threw, thrown, wasInterrupted) {
  const finished = ending(threw, thrown, wasInterrupted);
  if (threw) {
    abandonChildren(wasInterrupted);
    dropTasks((task) => wasInterrupted || task.cell === cellNumber);
    native.dropJobs();
    forgetUnfinishedModules();
    native.rejections.length = 0;
  }
  keepChildren();
  setEnvironment(hidden.splice(0));
  ask({ finished });
}
