// Checks the types of each file as it loads, as ts-node does.

import { print, STDERR } from '../host.js';
import { BUILT_IN_PACKAGES } from '../modules/files.js';
import { loadVendored } from '../modules/vendored.js';
import { path } from '../node/path.js';
import { process } from '../node/process.js';
import { chosenConfig, configFor, tsNodeSettings } from './config.js';
import { beforeTranslating } from './translate.js';

/** What ts-node assumes where there is no `tsconfig.json`. */
const DEFAULTS = {
  ...{ target: 'es2021', lib: ['es2021'], module: 'nodenext', types: ['node'] },
  ...{ strict: true, esModuleInterop: true },
};
/** They are about the layout of a build. */
const IGNORED = [6059, 18002, 18003];
/** A snippet may have top-level `await`, and what it never uses. */
const IGNORED_IN_SNIPPETS = [1375, 1378, 6133, 7027];

/** @type {(ts: any, folder: string, withFiles: boolean) => any} */
const readProject = (ts, folder, withFiles) => {
  const file = configFor(folder);
  const config = file ? ts.readConfigFile(file, ts.sys.readFile).config : {};
  const compilerOptions = {
    ...(file ? config.compilerOptions : DEFAULTS),
    ...tsNodeSettings(folder).compilerOptions,
    ...chosenConfig.overrides,
  };
  const system = withFiles ? ts.sys : { ...ts.sys, readDirectory: () => [] };
  const base = file ? path.dirname(file) : folder;
  const project = ts.parseJsonConfigFileContent({ ...config, compilerOptions }, system, base);
  const { options } = project;
  // The compiler's own default is ES5, which ts-node's users have to work around.
  options.target ??= ts.ScriptTarget.ES2021;
  options.module ??= ts.ModuleKind.CommonJS;
  // ts-node brings Node's types with it.
  options.types ??= [...new Set([...ts.getAutomaticTypeDirectiveNames(options, ts.sys), 'node'])];
  const installed = ts.getEffectiveTypeRoots(options, ts.sys) ?? [];
  options.typeRoots = [...installed, `${BUILT_IN_PACKAGES}/@types`];
  return { options, errors: project.errors, roots: withFiles ? project.fileNames : [] };
};

class TSError extends Error {}
TSError.prototype.name = 'TSError';

class Checker {
  #ts = loadVendored(`${BUILT_IN_PACKAGES}/typescript/lib/typescript.js`);
  #project;
  #host;
  /** @type {any} */
  #program;
  /** @type {Map<string, any>} */
  #parsed = new Map();
  /** @type {Map<string, string>} */
  #texts = new Map();

  /**
   * @param {string} folder
   * @param {boolean} withFiles
   */
  constructor(folder, withFiles) {
    const ts = this.#ts;
    this.#project = readProject(ts, folder, withFiles);
    const host = (this.#host = ts.createCompilerHost(this.#project.options));
    const { getSourceFile, readFile } = host;
    // Most of Node's declarations is comments, which are slow to parse.
    host.jsDocParsingMode = ts.JSDocParsingMode.ParseForTypeErrors;
    host.readFile = (/** @type {string} */ file) => this.#texts.get(file) ?? readFile(file);
    host.getSourceFile = (/** @type {string} */ file, /** @type {any[]} */ ...rest) => {
      if (!this.#parsed.has(file)) this.#parsed.set(file, getSourceFile(file, ...rest));
      return this.#parsed.get(file);
    };
  }

  /** @type {(source: string, file: string) => any[]} */
  diagnose = (source, file) => {
    const { options, errors, roots } = this.#project;
    if (this.#program?.getSourceFile(file)?.text !== source) {
      this.#texts.set(file, source);
      this.#parsed.delete(file);
      roots.push(file);
      this.#program = this.#ts.createProgram([...roots], options, this.#host);
    }
    const parsed = this.#program.getSourceFile(file);
    const syntactic = this.#program.getSyntacticDiagnostics(parsed);
    const found = syntactic.length > 0 ? syntactic : this.#program.getSemanticDiagnostics(parsed);
    return [...errors, ...found];
  };

  /** @param {any[]} faults */
  describe = (faults) => this.#ts.formatDiagnostics(faults, this.#host);
}

/** @type {Checker | undefined} */
let checker;

/** @type {(source: string, name: string) => void} */
const check = (source, name) => {
  if (name.includes('/node_modules/')) return;
  const file = path.resolve(/\.[cm]?[jt]sx?$/.test(name) ? name : `${name}.ts`);
  const settings = tsNodeSettings(path.dirname(file));
  if ((settings.transpileOnly || settings.swc) && !settings.typeCheck) return;
  if (file.endsWith('.jsx')) return;
  checker ??= new Checker(path.dirname(file), Boolean(settings.files));
  const ignored = [
    ...IGNORED,
    ...(path.basename(name).startsWith('[') ? IGNORED_IN_SNIPPETS : []),
    ...[settings.ignoreDiagnostics ?? []].flat().map(Number),
  ];
  const faults = checker.diagnose(source, file).filter(({ code }) => !ignored.includes(code));
  if (faults.length === 0) return;
  const text = checker.describe(faults);
  if (settings.logError) return void print(STDERR, text);
  const error = new TSError(`⨯ Unable to compile TypeScript:\n${text}`);
  Object.defineProperty(error, 'diagnosticText', { value: text });
  throw Object.assign(error, { diagnosticCodes: faults.map(({ code }) => code) });
};

/** @param {string | undefined} text */
const isYes = (text) => /^(?:y|yes|true|1|on)$/i.test(text ?? '');

/** From now on, a file with a type error does not load, unless ts-node's settings let it. */
export function checkTypes() {
  const { env } = process;
  if (env.TS_NODE_PROJECT) chosenConfig.file ??= path.resolve(env.TS_NODE_PROJECT);
  const given = JSON.parse(env.TS_NODE_COMPILER_OPTIONS ?? '{}');
  chosenConfig.overrides = { ...given, ...chosenConfig.overrides };
  if (isYes(env.TS_NODE_TRANSPILE_ONLY)) chosenConfig.tsNode.transpileOnly = true;
  if (isYes(env.TS_NODE_FILES)) chosenConfig.tsNode.files = true;
  if (isYes(env.TS_NODE_LOG_ERROR)) chosenConfig.tsNode.logError = true;
  beforeTranslating.check = check;
}
