// Turns a cell's static imports into declarations that a global script may hold.

/**
 * @typedef {object} ImportDeclaration
 * @property {number} length Of its text.
 * @property {string} specifier
 * @property {string} origin The specifier in its quotes, with any attributes.
 * @property {[local: string, imported: string][]} bindings `*` imports the namespace.
 */

const GAP = String.raw`(?:\s|//[^\n]*\n|/\*[^]*?\*/)*`;
const NAME = String.raw`[\p{ID_Start}$_][\p{ID_Continue}$]*`;
const CLAUSE =
  String.raw`(?:(?<default>${NAME})${GAP},?${GAP})?` +
  String.raw`(?:\*${GAP}as\b${GAP}(?<namespace>${NAME})|\{(?<list>[^}]*)\})?`;
const DECLARATION = new RegExp(
  String.raw`import\b${GAP}(?:${CLAUSE}${GAP}\bfrom${GAP})?(?<quote>['"])(?<specifier>[^'"\n]*)\k<quote>` +
    String.raw`(?:[ \t]*(?:with|assert)\s*(?<attributes>\{[^}]*\}))?`,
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
  const { default: defaultName, namespace, list = '', quote, specifier, attributes } = match.groups;
  /** @type {[string, string][]} */
  const bindings = [];
  if (defaultName) bindings.push([defaultName, 'default']);
  if (namespace) bindings.push([namespace, '*']);
  for (const item of list.replace(/\/\/.*|\/\*[^]*?\*\//g, ' ').split(',')) {
    const names = LIST_ITEM.exec(item.trim());
    if (names) bindings.push([names[2] ?? names[1], names[1]]);
    else if (item.trim()) return undefined;
  }
  const origin = `${quote}${specifier}${quote}${attributes ? ` with ${attributes}` : ''}`;
  return { length: match[0].length, specifier, origin, bindings };
}

/**
 * Leaves the imported values where the script that declares them will look, and gives their names.
 * @param {ImportDeclaration[]} declarations
 * @param {Record<string, any>[]} namespaces One for each declaration.
 * @param {Set<string>} [usedAsValues] Given for TypeScript, where any other name may be a type's,
 *   and where a CommonJS module's members can all be imported.
 */
export function handOver(declarations, namespaces, usedAsValues) {
  const bound = declarations.flatMap(({ specifier, bindings }, index) =>
    bindings.flatMap(([local, imported]) => {
      const namespace = namespaces[index];
      if (imported === '*') return [[local, namespace]];
      if (imported in namespace) return [[local, namespace[imported]]];
      if (usedAsValues && Object.hasOwn(namespace.default ?? {}, imported)) {
        return [[local, namespace.default[imported]]];
      }
      if (usedAsValues && !usedAsValues.has(local)) return [];
      throw new SyntaxError(
        `The requested module '${specifier}' does not provide an export named '${imported}'`,
      );
    }),
  );
  const value = bound.map(([, imported]) => imported);
  Object.defineProperty(globalThis, HANDOVER, { value, configurable: true });
  return bound.map(([local]) => local);
}

/** @param {string[]} locals */
export const bindingScript = (locals) =>
  `const [${locals.join(', ')}] = ${HANDOVER}; delete this.${HANDOVER};`;
