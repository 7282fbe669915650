// Gets at ES modules from outside one, through a small module written to import them.

import { codedError } from '../errors.js';
import { native, PromiseState } from '../native.js';
import { fileHref } from '../node/url/file.js';
import { sentAsTypeScript } from '../typescript/resolve.js';

/** @typedef {Record<string, unknown>} Namespace */

// The engine finds `import.meta` by the module's name, so each needs its own.
let count = 0;

/**
 * Loads modules without running them. `namespaces` is filled when they have run.
 * @param {string[]} clauses What follows `from` in each import.
 * @param {boolean} byTypeScriptRules
 */
export function loadNamespaces(clauses, byTypeScriptRules = false) {
  const imports = clauses.map((clause, index) => `import * as $${index} from ${clause};`);
  const handover = `import.meta.namespaces.push(${clauses.map((_, index) => `$${index}`)});`;
  const name = `<imports-${++count}>`;
  if (byTypeScriptRules) sentAsTypeScript.add(name);
  const module = native.compileModule(imports.join('') + handover, name);
  /** @type {Namespace[]} */
  const namespaces = [];
  native.importMeta(module).namespaces = namespaces;
  return { name, namespaces, run: () => native.evaluate(module) };
}

/** @type {(root: string, file: string) => void} */
const requireSynchronous = (root, file) => {
  const graph = new Set([root]);
  for (const name of graph) {
    const [isRunning, awaits, imports = []] = native.describeModule(name) ?? [];
    if (isRunning) {
      const message = `Cannot require() ES Module ${file} in a cycle.`;
      throw codedError(Error, 'ERR_REQUIRE_CYCLE_MODULE', message);
    }
    if (awaits) {
      const problem = 'require() cannot be used on an ESM graph with top-level await';
      const message = `${problem}. Use import() instead. The await is in ${name}`;
      throw codedError(Error, 'ERR_REQUIRE_ASYNC_MODULE', message);
    }
    for (const imported of imports) graph.add(imported);
  }
};

/** @param {string} file */
export function requireEsModule(file) {
  const specifier = JSON.stringify(fileHref(file));
  const { name, namespaces, run } = loadNamespaces([specifier]);
  requireSynchronous(name, file);
  const finished = run();
  native.markHandled(finished);
  if (native.promiseState(finished) === PromiseState.rejected) throw native.promiseResult(finished);
  const [namespace] = namespaces;
  if ('module.exports' in namespace) return namespace['module.exports'];
  if (!('default' in namespace) || '__esModule' in namespace) return namespace;
  // Transpiled importers look for this mark before they use `default`.
  const marked = loadNamespaces([JSON.stringify(`marked:${fileHref(file)}`)]);
  marked.run();
  return marked.namespaces[0];
}
