// Turns a cell or a file of TypeScript into JavaScript. Only ts-node has types checked first.

import { rememberSource } from '../listings.js';
import { currentDirectory } from '../node/fs/calls.js';
import { path } from '../node/path.js';
import { compile } from './compiler.js';
import { optionsFor } from './config.js';
import { namesUsedAsValues, parse, rewrite } from './sucrase.js';
import { survey } from './survey.js';

/** @import { Locate } from '../listings.js' */
/** @import { Options } from './config.js' */
/** @import { Parsed } from './sucrase.js' */

/**
 * @typedef {object} Request
 * @property {string} source
 * @property {string} name
 * @property {Options} options
 * @property {boolean} hasJsx
 * @property {boolean} keepsImports Even those that nothing uses as a value.
 */

/** @typedef {{code: string, locate: Locate}} Output */
/** @typedef {'module' | 'commonjs'} Format */
/** @typedef {Output & {format: Format}} Translation */

// How an enum or a namespace begins. As a `var`, it would keep the members that an earlier cell gave it.
const MERGING = /\bvar(?= ([^\s;]+);\s*\(function \(\1\))/g;
const PARAMETER_DECORATOR = /[(,]\s*@/;

/** @type {Map<string, {key: string, translation: Translation}>} */
const translated = new Map();

/**
 * Only ts-node sets this.
 * @type {{check?: (source: string, file: string) => void}}
 */
export const beforeTranslating = {};

/**
 * Sucrase cannot parse a parameter's decorator, so then it reads what the compiler makes of the file.
 * @param {Request} request
 */
function examine(request) {
  let { source } = request;
  /** @type {Parsed} */
  let parsed;
  try {
    parsed = parse(request);
  } catch (error) {
    if (!(error instanceof SyntaxError) || !PARAMETER_DECORATOR.test(source)) throw error;
    source = compile({ ...request, keepsImports: true }, false).code;
    parsed = parse({ ...request, source });
  }
  const found = survey(parsed, { ...request, source });
  const values = () => namesUsedAsValues(parsed, source);
  return {
    ...found,
    needsCompiler: found.needsCompiler || source !== request.source,
    parsed,
    values,
  };
}

/** @type {(source: string, file: string, declared: Format | undefined) => Translation} */
export const translateFile = (source, file, declared) => {
  const options = optionsFor(file.startsWith('/') ? path.dirname(file) : currentDirectory());
  const key = JSON.stringify([declared, options]) + source;
  const known = translated.get(file);
  if (known?.key === key) return known.translation;

  beforeTranslating.check?.(source, file);
  rememberSource(file, source);
  const keepsImports = Boolean(options.verbatimModuleSyntax) || file.endsWith('.jsx');
  // Sucrase would put its own lines after a `#!`, which moves the second line's tokens.
  const text = source.replace(/^#!/, '//');
  const request = {
    source: text,
    name: file,
    options,
    hasJsx: /\.[jt]sx$/.test(file),
    keepsImports,
  };
  const { parsed, needsCompiler, needsEsModule, hasModuleSyntax } = examine(request);
  // As under tsx, CommonJS lets a file mix `import` with `require` and `__dirname`.
  const format = needsEsModule && !file.endsWith('.cts') ? 'module' : (declared ?? 'commonjs');
  const toCommonJs = format === 'commonjs' && (hasModuleSyntax || request.hasJsx);
  const output = needsCompiler
    ? compile(request, toCommonJs)
    : rewrite(parsed, request, toCommonJs);
  const translation = { ...output, format };
  translated.set(file, { key, translation });
  return translation;
};

/**
 * Its imports are all kept, for later cells. One that is not in `values` may be only a type.
 * @type {(source: string, name: string) => Output & {values: Set<string>}}
 */
export const translateCell = (source, name) => {
  const options = optionsFor(currentDirectory());
  const request = { source, name, options, hasJsx: false, keepsImports: true };
  const { parsed, needsCompiler, values } = examine(request);
  const { code, locate } = needsCompiler
    ? compile(request, false)
    : rewrite(parsed, request, false);
  return { code: code.replace(MERGING, 'let'), locate, values: values() };
};
