// What a file's tokens say about how it must be translated.

import { tokenTypes } from './sucrase.js';

/** @import { Parsed } from './sucrase.js' */
/** @import { Request } from './translate.js' */

/**
 * @typedef {object} Survey
 * @property {boolean} needsCompiler It has something that Sucrase would drop or get wrong.
 * @property {boolean} needsEsModule It has `import.meta`, or `await` at the top level.
 * @property {boolean} hasModuleSyntax
 */

const VALUE_KEYWORD = /^(?:const|let|var|function|class|enum|import)$/;

class Tokens {
  /**
   * @param {Parsed} parsed
   * @param {string} source
   */
  constructor({ tokens, scopes }, source) {
    this.all = tokens;
    this.functions = scopes.filter((scope) => scope.isFunctionScope);
    this.source = source;
    this.types = tokenTypes();
  }

  /** @param {number} index */
  text(index) {
    const token = this.all[index];
    return token ? this.source.slice(token.start, token.end) : '';
  }

  /**
   * The tokens within the next pair of braces, by index.
   * @param {number} from
   */
  *block(from) {
    const { braceL, dollarBraceL, braceR } = this.types;
    for (let index = from, depth = 0; index < this.all.length; index++) {
      const { type } = this.all[index];
      if (type === braceR && --depth === 0) return;
      if (depth > 0) yield index;
      if (type === braceL || type === dollarBraceL) depth++;
    }
  }

  /**
   * Sucrase takes every namespace for one that holds only types.
   * @param {number} index
   */
  isNamespaceWithValues(index) {
    const isDeclared = this.all[index + 1].type === this.types.name;
    if (!isDeclared || !['{', '.'].includes(this.text(index + 2))) return false;
    if (this.text(index - 1) === 'declare') return false;
    const inner = Array.from(this.block(index), (it) => this.text(it));
    const holdsTypes = inner.includes('interface') || inner.includes('type');
    return inner.some((text) => VALUE_KEYWORD.test(text)) || (inner.length > 0 && !holdsTypes);
  }

  /**
   * Sucrase takes any member that is not a string literal for a number, and lets a member hide
   * an enum of the same name.
   * @param {number} index
   */
  isIntricateEnum(index) {
    const inner = [...this.block(index)];
    const { string, backQuote, name } = this.types;
    const values = inner.flatMap((it) => {
      const end = this.text(it) === '=' && this.all[it].rhsEndIndex;
      return end ? [this.all.slice(it + 1, end).map(({ type }) => type)] : [];
    });
    const hasStrings = values.some((types) => types.includes(string));
    const members = new Set(
      inner.filter((it) => /^[{,]$/.test(this.text(it - 1))).map(this.text, this),
    );
    const refersOutside = inner.some(
      (it) => this.all[it].type === name && !members.has(this.text(it)),
    );
    const isComputed = (/** @type {number[]} */ types) =>
      types.includes(backQuote) || (hasStrings && (types.length > 1 || types[0] === name));
    return members.has(this.text(index + 1)) || refersOutside || values.some(isComputed);
  }

  /**
   * Sucrase declares only the first in `export const a = 1, b = 2`.
   * @param {number} index
   */
  exportsSeveralVariables(index) {
    if (!/^(?:const|let|var)$/.test(this.text(index + 1))) return false;
    let after = index + 3;
    while (this.all[after]?.isType) after++;
    return this.text(this.all[after]?.rhsEndIndex ?? after) === ',';
  }

  /**
   * Whether, with the types before it gone, this line could be read as part of the one above.
   * @param {number} index
   */
  couldJoinLineAbove(index) {
    if (!/^[([`+/-]/.test(this.text(index))) return false;
    if (!this.source.slice(this.all[index - 1].end, this.all[index].start).includes('\n'))
      return false;
    let before = index - 1;
    while (this.all[before]?.isType) before--;
    return !['', ';', '{'].includes(this.text(before));
  }

  /** @param {number[]} indexes Of some tokens. */
  anyOutsideFunctions(indexes) {
    // The last scope is the file's own.
    const inner = this.functions.slice(0, -1).sort((a, b) => a.startTokenIndex - b.startTokenIndex);
    let [next, coveredTo] = [0, 0];
    return indexes.some((index) => {
      for (; inner[next]?.startTokenIndex <= index; next++) {
        coveredTo = Math.max(coveredTo, inner[next].endTokenIndex);
      }
      return index >= coveredTo;
    });
  }
}

/** @type {(parsed: Parsed, request: Request) => Survey} */
export const survey = (parsed, { source, options }) => {
  const tokens = new Tokens(parsed, source);
  const tt = tokens.types;
  const found = { needsCompiler: false, needsEsModule: false, hasModuleSyntax: false };
  const assignsFields = !options.useDefineForClassFields;
  /** @type {number[]} */
  const awaits = [];
  const enums = new Set();
  parsed.tokens.forEach(({ type, isType }, index) => {
    if (!isType && parsed.tokens[index - 1]?.isType) {
      found.needsCompiler ||= tokens.couldJoinLineAbove(index);
    }
    if (type === tt.name) {
      const text = tokens.text(index);
      if (text === 'await' && !isType) {
        const isProperty = /\.$/.test(tokens.text(index - 1)) || tokens.text(index + 1) === ':';
        if (!isProperty) awaits.push(index);
      } else if (text === 'namespace' || text === 'module') {
        found.needsCompiler ||= isType && tokens.isNamespaceWithValues(index);
      } else if (text === 'accessor') {
        found.needsCompiler ||= [tt.name, tt.hash].includes(parsed.tokens[index + 1].type);
      }
    } else if (type === tt._export || type === tt._import) {
      const next = tokens.text(index + 1);
      if (next === '.') found.needsEsModule ||= type === tt._import;
      else if (next !== '(' && next !== ':') found.hasModuleSyntax = true;
      found.needsCompiler ||= !isType && tokens.exportsSeveralVariables(index);
    } else if (type === tt._enum && !isType) {
      const name = tokens.text(index + 1);
      found.needsCompiler ||= enums.has(name) || tokens.isIntricateEnum(index);
      enums.add(name);
    } else if (type === tt.at) {
      found.needsCompiler = true;
    } else if (assignsFields && !isType) {
      // Sucrase would run these before the fields that it assigns, whatever their order.
      const isStaticBlock = type === tt._static && tokens.text(index + 1) === '{';
      found.needsCompiler ||= isStaticBlock || type === tt.hash;
    }
  });
  found.needsEsModule ||= tokens.anyOutsideFunctions(awaits);
  return found;
};
