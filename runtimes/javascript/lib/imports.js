// Turns a cell's static imports into declarations that a global script may hold.

import { importBuiltin } from './modules.js';

/**
 * @typedef {object} ImportDeclaration
 * @property {number} length Of its text.
 * @property {string} specifier
 * @property {[local: string, imported: string][]} bindings `*` imports the namespace.
 */

const GAP = String.raw`(?:\s|//[^\n]*\n|/\*[^]*?\*/)*`;
const NAME = String.raw`[\p{ID_Start}$_][\p{ID_Continue}$]*`;
const CLAUSE =
  String.raw`(?:(?<default>${NAME})${GAP},?${GAP})?` +
  String.raw`(?:\*${GAP}as\b${GAP}(?<namespace>${NAME})|\{(?<list>[^}]*)\})?`;
const DECLARATION = new RegExp(
  String.raw`import\b${GAP}(?:${CLAUSE}${GAP}\bfrom${GAP})?(?<quote>['"])(?<specifier>[^'"\n]*)\k<quote>` +
    String.raw`(?:[ \t]*(?:with|assert)\s*\{[^}]*\})?`,
  'uy',
);
const LIST_ITEM = new RegExp(String.raw`^(${NAME})(?:\s+as\s+(${NAME}))?$`, 'u');

// The script that declares the bindings takes their values from this global, and removes it.
const HANDOVER = '__belljarImports';

/**
 * @param {string} source
 * @param {number} index
 * @returns {ImportDeclaration | undefined}
 */
export function parseImport(source, index) {
  DECLARATION.lastIndex = index;
  const match = DECLARATION.exec(source);
  if (!match?.groups) return undefined;
  const { default: defaultName, namespace, list = '', specifier } = match.groups;
  /** @type {[string, string][]} */
  const bindings = [];
  if (defaultName) bindings.push([defaultName, 'default']);
  if (namespace) bindings.push([namespace, '*']);
  for (const item of list.replace(/\/\/.*|\/\*[^]*?\*\//g, ' ').split(',')) {
    const names = LIST_ITEM.exec(item.trim());
    if (names) bindings.push([names[2] ?? names[1], names[1]]);
    else if (item.trim()) return undefined;
  }
  return { length: match[0].length, specifier, bindings };
}

/**
 * Loads the modules, and returns the source of a script that declares what is imported.
 * @param {ImportDeclaration[]} declarations
 */
export function importBindings(declarations) {
  const values = declarations.flatMap(({ specifier, bindings }) => {
    const namespace = importBuiltin(specifier);
    return bindings.map(([, imported]) => {
      if (imported === '*') return namespace;
      if (imported in namespace) return namespace[imported];
      throw new SyntaxError(
        `The requested module '${specifier}' does not provide an export named '${imported}'`,
      );
    });
  });
  Object.defineProperty(globalThis, HANDOVER, { value: values, configurable: true });
  const locals = declarations.flatMap(({ bindings }) => bindings.map(([local]) => local));
  return `const [${locals.join(', ')}] = ${HANDOVER}; delete this.${HANDOVER};`;
}
