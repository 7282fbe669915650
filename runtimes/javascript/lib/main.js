// The driver's entry point, evaluated once by `boot`.

import { reportCell, runCell } from './cell.js';
import { reportCommand, runCommand } from './command/run.js';
import { installGlobals } from './globals.js';
import { ask } from './host.js';
import { installIntl } from './intl/install.js';
import { loadModule, resolveModule } from './modules/esm.js';
import { native } from './native.js';
import { installStacks } from './stack.js';

installStacks();
installGlobals();
installIntl();

function run() {
  const { cell, command } = ask('next_cell');
  if (!command) return runCell(cell);
  native.hooks.report = reportCommand;
  runCommand(command);
}

native.hooks = { run, report: reportCell, resolveModule, loadModule };
