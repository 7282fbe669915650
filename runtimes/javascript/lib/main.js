// The driver's entry point, evaluated once by `boot`.

import { report, run } from './cell.js';
import { installGlobals } from './globals.js';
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

native.hooks = { run, report, resolveModule, loadModule };
