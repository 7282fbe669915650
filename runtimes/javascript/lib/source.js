// Compiles cells and scripts, and remembers their text for tracebacks.

import { importBindings, parseImport } from './imports.js';
import { compileFileModule } from './modules.js';
import { native } from './native.js';
import { userFrames } from './stack.js';

/** @import { Compiled } from './native.js' */

const LINE_BREAK = /\r\n|[\n\r\u2028\u2029]/;
const EXPORTED_DECLARATION = /export\s+(?=(?:const|let|var|class|function|async)\b)/y;

/** @type {Map<string, string>} */
const sources = new Map();

/** @type {(file: string, line: number) => string | undefined} */
export const sourceLine = (file, line) => sources.get(file)?.split(LINE_BREAK, line)[line - 1];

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
  const lastLine = userFrames(error.stack)[0]?.line;
  const reached = source.split(/(?<=\n)/, lastLine).join('');
  for (const { index } of reached.matchAll(/(?<![\w$.])(?:import|export)\b/g)) {
    EXPORTED_DECLARATION.lastIndex = index;
    const exported = EXPORTED_DECLARATION.exec(source);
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
 * blanked out, which keeps every position, and become a script that runs first.
 * @param {string} source
 * @param {string} name
 * @returns {Compiled[]}
 */
export function compileCell(source, name) {
  sources.set(name, source);
  // As at Node's prompt, braces around a whole cell are an object if they can be.
  if (/^\s*\{/.test(source) && source.trimEnd().endsWith('}')) {
    const expression = tryCompile(`(${source}\n)`, name);
    if (expression !== undefined) return [expression];
  }
  const imports = [];
  for (;;) {
    let compiled;
    try {
      compiled = native.compileScript(source, name);
    } catch (error) {
      const found = findModuleStatement(source, name, error);
      if (!found) throw error;
      const end = found.index + found.length;
      const blank = source.slice(found.index + 1, end).replace(/[^\r\n]/g, ' ');
      source = `${source.slice(0, found.index)};${blank}${source.slice(end)}`;
      if (found.declaration) imports.push(found.declaration);
      continue;
    }
    if (imports.length === 0) return [compiled];
    const bindings = importBindings(imports);
    // Compiled together only to reject a name that is both imported and declared.
    native.compileScript(`${source}\n;${bindings}`, name);
    return [native.compileScript(bindings, name), compiled];
  }
}

/**
 * Compiles a file as a script or, if its name or its syntax calls for that, as a module.
 * @param {string} source
 * @param {string} path
 * @returns {Compiled[]}
 */
export function compileFile(source, path) {
  sources.set(path, source);
  try {
    if (!path.endsWith('.mjs')) return [native.compileScript(source, path)];
  } catch (error) {
    const looksLikeModule = /(?:^|;)\s*(?:import|export)\b|\bimport\.meta\b/m.test(source);
    if (!looksLikeModule || path.endsWith('.cjs')) throw error;
  }
  return [compileFileModule(source, path)];
}
