/* global require */
require('/usr/lib/belljar/typescript/check.js').checkTypes();
