// Colours code, roughly: it knows comments, strings, numbers and the commonest keywords.

import { h } from './dom.js';

const STRINGS = /"""[^]*?(?:"""|$)|'''[^]*?(?:'''|$)|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?/.source;
const SCRIPT = 'async await break case catch class const continue default else export extends false finally for from function if ' +
  'import in interface let new null of return switch this throw true try type typeof undefined var while yield';

/**
 * @param {RegExp} comment
 * @param {string} keywords
 * @param {string} strings
 */
function grammar(comment, keywords, strings = STRINGS) {
  const keyword = `(?<![\\w.-])(?:${keywords.replaceAll(' ', '|')})\\b`;
  return new RegExp(`(?<comment>${comment.source})|(?<string>${strings})|(?<keyword>${keyword})|(?<number>\\b\\d[\\w.]*)`, 'g');
}

const script = grammar(/\/\/.*|\/\*[^]*?(?:\*\/|$)/, SCRIPT, `${STRINGS}|\`[^\`]*\`?`);
const GRAMMARS = new Map([
  ['python', grammar(/#.*/, 'False None True and as assert async await break class continue def del elif else except finally for ' +
    'from global if import in is lambda not or pass raise return try while with yield')],
  ['bash', grammar(/(?<!\S)#.*/, 'case do done elif else esac export fi for function if in local then until while')],
  ['javascript', script],
  ['typescript', script],
  ['node', script],
]);

/**
 * @param {string} code
 * @param {string} language
 */
export function highlighted(code, language) {
  const block = h('pre', { className: 'source' });
  const pattern = GRAMMARS.get(language);
  let end = 0;
  for (const match of pattern ? code.matchAll(pattern) : []) {
    const className = Object.entries(match.groups ?? {}).find(([, text]) => text)?.[0];
    block.append(code.slice(end, match.index), h('span', { className }, match[0]));
    end = match.index + match[0].length;
  }
  block.append(code.slice(end));
  return block;
}
