// The driver's entry point, evaluated once by `boot`.

import { reportCell, runCell } from './cell.js';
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

const run = () => runCell(ask('next_cell').cell);

native.hooks = { run, report: reportCell, resolveModule, loadModule };
