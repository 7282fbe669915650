// Compiles and starts cells.

import { bindingScript, handOver, parseImport } from './imports.js';
import { rememberSource } from './listings.js';
import { loadNamespaces } from './modules/namespaces.js';
import { native, PromiseState } from './native.js';
import { userFrames } from './stack.js';
import { isTypeScript } from './typescript/resolve.js';
import { translateCell } from './typescript/translate.js';

/** @import { ImportDeclaration } from './imports.js' */
/** @import { Compiled } from './native.js' */

// What a cell can do without: `export` before a declaration, and a list of its own names.
const EXPORT =
  /export(?:\s+(?:default\s+)?(?=(?:const|let|var|class|function|async)\b)|\s*\{[^}]*\}(?!\s*from\b))/y;

/** @type {(source: string, name: string) => Compiled | undefined} */
const tryCompile = (source, name) => {
  try {
    return native.compileScript(source, name);
  } catch (error) {
    if (error instanceof SyntaxError) return undefined;
    throw error;
  }
};

/**
 * The first `import` or `export` statement that made the parser fail, if that is why it did.
 * A keyword begins a top-level statement exactly when the text before it compiles, and so the
 * engine decides what is a string, a comment or a regular expression.
 * @param {string} source
 * @param {string} name
 * @param {unknown} error
 */
function findModuleStatement(source, name, error) {
  if (!(error instanceof SyntaxError)) return undefined;
  const lastLine = isTypeScript(name) ? undefined : userFrames(error.stack)[0]?.line;
  const reached = source.split(/(?<=\n)/, lastLine).join('');
  for (const { index } of reached.matchAll(/(?<![\w$.])(?:import|export)\b/g)) {
    EXPORT.lastIndex = index;
    const exported = EXPORT.exec(source);
    const declaration = exported ? undefined : parseImport(source, index);
    const length = exported ? exported[0].length : declaration?.length;
    const before = source.slice(0, index);
    // The second check fails only inside a line comment, which would swallow the stray bracket.
    if (length && tryCompile(before, name) !== undefined) {
      if (tryCompile(`${before})`, name) === undefined) return { index, length, declaration };
    }
  }
  return undefined;
}

/**
 * Compiles a cell as a global script, so that its declarations outlive it. Static imports are
 * blanked out, which keeps every position.
 * @param {string} source
 * @param {string} name
 * @returns {{script: Compiled, imports: ImportDeclaration[]}}
 */
function compileCell(source, name) {
  // As at Node's prompt, braces around a whole cell are an object if they can be.
  if (/^\s*\{/.test(source) && source.trimEnd().endsWith('}')) {
    const expression = tryCompile(`(${source}\n)`, name);
    if (expression !== undefined) return { script: expression, imports: [] };
  }
  const imports = [];
  for (;;) {
    let script;
    try {
      script = native.compileScript(source, name);
    } catch (error) {
      const found = findModuleStatement(source, name, error);
      if (!found) throw error;
      const end = found.index + found.length;
      const blank = source.slice(found.index + 1, end).replace(/[^\r\n]/g, ' ');
      source = `${source.slice(0, found.index)};${blank}${source.slice(end)}`;
      if (found.declaration) imports.push(found.declaration);
      continue;
    }
    // Compiled together only to reject a name that is both imported and declared.
    const locals = imports.flatMap(({ bindings }) => bindings.map(([local]) => local));
    if (imports.length > 0) native.compileScript(`${source}\n;${bindingScript(locals)}`, name);
    return { script, imports };
  }
}

/**
 * Runs a cell's imports and then its code, each up to its first `await`.
 * @param {string} source
 * @param {string} name
 * @returns {Promise<unknown>} Of `{value}`.
 */
export function startCell(source, name) {
  rememberSource(name, source);
  const translation = isTypeScript(name) ? translateCell(source, name) : undefined;
  if (translation) rememberSource(name, source, 0, translation);
  const { script, imports } = compileCell(translation?.code ?? source, name);
  if (imports.length === 0) return native.evaluate(script);
  const origins = imports.map(({ origin }) => origin);
  const { namespaces, run } = loadNamespaces(origins, Boolean(translation));
  const start = () => {
    const bound = handOver(imports, namespaces, translation?.values);
    native.evaluate(native.compileScript(bindingScript(bound), name));
    return native.evaluate(script);
  };
  const imported = run();
  return native.promiseState(imported) === PromiseState.fulfilled ? start() : imported.then(start);
}
