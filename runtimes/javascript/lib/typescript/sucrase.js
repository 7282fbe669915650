// The quick way from TypeScript to JavaScript: Sucrase, which rewrites tokens and keeps lines.
//
// It is driven by its parts, because the tokens decide how a file is to be translated.

import { loadVendored } from '../modules/vendored.js';
import { locateByTokens, syntaxError } from './positions.js';

/** @import { Options } from './config.js' */
/** @import { Output, Request } from './translate.js' */

/**
 * @typedef {object} Token
 * @property {number} type
 * @property {number} start
 * @property {number} end
 * @property {boolean} isType
 * @property {boolean} shadowsGlobal
 * @property {number | null} contextId
 * @property {number | null} rhsEndIndex
 */

/** @typedef {{startTokenIndex: number, endTokenIndex: number, isFunctionScope: boolean}} Scope */

/** @typedef {{tokens: Token[], scopes: Scope[]}} Parsed */

const UNNEEDED = /(?:flow|(?:Flow|Jest\w+|ReactHot\w+|Numeric\w+|Optional\w+)Transformer)$/;

/** @param {string} name */
const part = (name) => loadVendored(`sucrase/dist/${name}`, UNNEEDED);

/** @returns {Record<string, number>} */
export const tokenTypes = () => part('parser/tokenizer/types').TokenType;

/** @type {(request: Request) => Parsed} */
export const parse = ({ source, name, hasJsx }) => {
  try {
    return part('parser').parse(source, hasJsx, !name.endsWith('.jsx'), false);
  } catch (/** @type {any} */ error) {
    if (typeof error?.pos !== 'number') throw error;
    throw syntaxError(error.message.replace(/ \(\d+:\d+\)$/, ''), source, name, error.pos);
  }
};

/** @type {(parsed: Parsed, source: string) => Set<string>} */
export const namesUsedAsValues = ({ tokens }, source) => {
  const { getNonTypeIdentifiers } = part('util/getNonTypeIdentifiers');
  return getNonTypeIdentifiers(new (part('TokenProcessor').default)(source, tokens), {});
};

/** @type {(options: Options, keepsImports: boolean) => object} */
const settingsFor = (options, keepsImports) => ({
  disableESTransforms: true,
  preserveDynamicImport: true,
  keepUnusedImports: keepsImports,
  production: true,
  jsxRuntime: /^react-jsx/i.test(options.jsx) ? 'automatic' : 'classic',
  jsxImportSource: options.jsxImportSource,
  jsxPragma: options.jsxFactory,
  jsxFragmentPragma: options.jsxFragmentFactory,
});

/**
 * Parameter properties are a class's first fields, which shows in the order of its keys.
 * @param {any} root
 */
function declareParameterProperties(root) {
  const { processClassBody, tokens } = root;
  root.processClassBody = (/** @type {any} */ info, /** @type {string} */ name) => {
    const fields = info.constructorInitializerStatements.map(
      (/** @type {string} */ statement) => `${statement.split(' ').at(-1)};`,
    );
    // The first token that it copies is the opening brace.
    tokens.copyExpectedToken = (/** @type {number} */ brace) => {
      delete tokens.copyExpectedToken;
      tokens.copyExpectedToken(brace);
      tokens.appendCode(fields.join(''));
    };
    processClassBody.call(root, info, name);
  };
}

/** @type {(parsed: Parsed, request: Request, toCommonJs: boolean) => Output} */
export const rewrite = ({ tokens, scopes }, request, toCommonJs) => {
  const { source, name, options, hasJsx, keepsImports } = request;
  const settings = settingsFor(options, keepsImports);
  const nameManager = new (part('NameManager').default)(source, tokens);
  const helperManager = new (part('HelperManager').HelperManager)(nameManager);
  const processor = new (part('TokenProcessor').default)(
    source,
    tokens,
    false,
    true,
    helperManager,
  );
  let imports = null;
  if (toCommonJs) {
    const given = [nameManager, processor, false, settings, true, keepsImports, helperManager];
    imports = new (part('CJSImportProcessor').default)(...given);
    imports.preprocessTokens();
  }
  const imported = imports?.getGlobalNames() ?? part('util/getTSImportedNames').default(processor);
  part('identifyShadowedGlobals').default(processor, scopes, imported);
  if (!keepsImports) imports?.pruneTypeOnlyImports();

  const root = new (part('transformers/RootTransformer').default)(
    { tokenProcessor: processor, scopes, nameManager, helperManager, importProcessor: imports },
    ['typescript', ...(hasJsx ? ['jsx'] : []), ...(toCommonJs ? ['imports'] : [])],
    false,
    settings,
  );
  // From here on, this only decides whether fields are defined or assigned.
  root.disableESTransforms = options.useDefineForClassFields;
  if (options.useDefineForClassFields) declareParameterProperties(root);
  let result;
  try {
    result = root.transform();
  } catch (error) {
    if (!(error instanceof Error) || error.name !== 'Error') throw error;
    throw syntaxError(error.message, source, name, processor.currentToken()?.start ?? 0);
  }

  const { code, mappings } = result;
  const [generated, original] = /** @type {number[][]} */ ([[], []]);
  tokens.forEach((token, index) => {
    if (token.isType || mappings[index] === undefined) return;
    generated.push(mappings[index]);
    original.push(token.start);
  });
  return { code, locate: locateByTokens(code, source, generated, original) };
};
