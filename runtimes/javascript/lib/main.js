// The driver's entry point, evaluated once by `boot`.

import { reportCell, runCell } from './cell.js';
import { reportCommand, runCommand } from './command/run.js';
import { installGlobals } from './globals.js';
import { ask } from './host.js';
import { installCollation } from './locale/collation.js';
import { installDateFormats } from './locale/dates.js';
import { installNumberFormats } from './locale/numbers.js';
import { loadModule, resolveModule } from './modules/esm.js';
import { native } from './native.js';
import { installStacks } from './stack.js';

installStacks();
installGlobals();
installNumberFormats();
installDateFormats();
installCollation();

function run() {
  const { cell, command } = ask('next_cell');
  if (!command) return runCell(cell);
  native.hooks.report = reportCommand;
  runCommand(command);
}

native.hooks = { run, report: reportCell, resolveModule, loadModule };
