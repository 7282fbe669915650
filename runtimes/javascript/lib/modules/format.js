// Tells CommonJS from ES modules, and compiles the former.

import { rememberSource } from '../listings.js';
import { native } from '../native.js';
import { path } from '../node/path.js';
import { isTypeScript } from '../typescript/resolve.js';
import { translateFile } from '../typescript/translate.js';
import { enclosingPackage } from './packages.js';

/** @import { Generated } from '../listings.js' */
/** @import { Format } from '../typescript/translate.js' */

const WRAPPER = '(function (exports, require, module, __filename, __dirname) { ';
// The last alternative declares a name that the wrapper has taken.
export const MODULE_SYNTAX =
  /\b(?:import|export|await)\b|\b(?:const|let)\s+(?:exports|require|module|__(?:file|dir)name)\b/;

/**
 * What the file's name or its package says that it is.
 * @param {string} file
 * @returns {Format | undefined}
 */
export function declaredFormat(file) {
  const extension = path.extname(file);
  if (extension === '.mjs' || extension === '.mts') return 'module';
  if (!/^(?:\.[jt]sx?)?$/.test(extension)) return 'commonjs';
  const type = enclosingPackage(path.dirname(file))?.type;
  return type === 'module' || type === 'commonjs' ? type : undefined;
}

/**
 * What the engine is to be given for a file, and its format if that is settled.
 * @type {(source: string, file: string) => Generated & {format?: Format}}
 */
export const asJavaScript = (source, file) => {
  const format = declaredFormat(file);
  return isTypeScript(file) ? translateFile(source, file, format) : { code: source, format };
};

/**
 * The function that runs the file, or undefined if the file is an ES module.
 * @type {(source: string, file: string) => Function | undefined}
 */
export const compileCommonJs = (source, file) => {
  const generated = asJavaScript(source, file);
  const { code, format } = generated;
  if (format === 'module') return undefined;
  rememberSource(file, source, WRAPPER.length, generated);
  try {
    const script = native.compileScript(`${WRAPPER}${code.replace(/^#!/, '//')}\n})`, file);
    return native.promiseResult(native.evaluate(script)).value;
  } catch (error) {
    if (!format && error instanceof SyntaxError && MODULE_SYNTAX.test(source)) return undefined;
    throw error;
  }
};
