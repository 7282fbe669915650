// The slow and complete way from TypeScript to JavaScript: its own compiler, checking no types.

import { BUILT_IN_PACKAGES } from '../modules/files.js';
import { loadVendored } from '../modules/vendored.js';
import { locateBySourceMap, syntaxError } from './positions.js';

/** @import { Output, Request } from './translate.js' */

/** @type {(request: Request, toCommonJs: boolean) => Output} */
export const compile = ({ source, name, options, hasJsx, keepsImports }, toCommonJs) => {
  const ts = loadVendored(`${BUILT_IN_PACKAGES}/typescript/lib/typescript.js`);
  const { experimentalDecorators, emitDecoratorMetadata, useDefineForClassFields } = options;
  const { jsxFactory, jsxFragmentFactory, jsxImportSource } = options;
  const { outputText, sourceMapText, diagnostics } = ts.transpileModule(source, {
    fileName: hasJsx ? 'module.tsx' : 'module.ts',
    reportDiagnostics: true,
    compilerOptions: {
      // The last target for which decorators are compiled.
      target: ts.ScriptTarget.ES2024,
      module: toCommonJs ? ts.ModuleKind.CommonJS : ts.ModuleKind.Preserve,
      jsx: /^react-jsx/i.test(options.jsx) ? ts.JsxEmit.ReactJSX : ts.JsxEmit.React,
      esModuleInterop: true,
      sourceMap: true,
      verbatimModuleSyntax: keepsImports && !toCommonJs,
      ...{ experimentalDecorators, emitDecoratorMetadata, useDefineForClassFields },
      ...{ jsxFactory, jsxFragmentFactory, jsxImportSource },
    },
  });
  const fault = diagnostics.find((/** @type {any} */ it) => it.file);
  if (fault) {
    const message = ts.flattenDiagnosticMessageText(fault.messageText, '\n');
    throw syntaxError(message, source, name, fault.start);
  }
  return {
    code: outputText.replace(/\/\/# sourceMappingURL=\S*$/, ''),
    locate: locateBySourceMap(JSON.parse(sourceMapText).mappings),
  };
};
