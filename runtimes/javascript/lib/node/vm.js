// `vm`.

import { codedError, invalidType, requireInteger, requireType, withMissing } from '../errors.js';
import { rememberSource } from '../listings.js';
import { native } from '../native.js';
import { Realm, realms } from './realm.js';

/** @import { RunScript } from '../native.js' */

const ANONYMOUS = 'evalmachine.<anonymous>';

/** @param {object} [sandbox] */
function createContext(sandbox = {}) {
  if (Object(sandbox) !== sandbox) throw invalidType('contextObject', 'of type object', sandbox);
  if (!realms.has(sandbox)) realms.set(sandbox, new Realm(sandbox));
  return sandbox;
}

/** @param {any} options */
const settings = (options) =>
  typeof options === 'string' ? { filename: options } : (options ?? {});

class Script {
  /** @type {string} */
  #source;
  /** @type {string} */
  #name;
  /** @type {number} */
  #firstLine;

  /**
   * @param {unknown} source
   * @param {unknown} [options]
   */
  constructor(source, options) {
    const { filename = ANONYMOUS, lineOffset = 0 } = settings(options);
    [this.#source, this.#name, this.#firstLine] = [
      `${source}`,
      filename,
      Math.max(lineOffset + 1, 1),
    ];
    if (filename !== ANONYMOUS && lineOffset === 0) rememberSource(filename, this.#source);
    native.runScript(this.#source, this.#name, this.#firstLine, true);
  }

  /** @type {(run: RunScript, options: unknown) => unknown} */
  #runWith(run, options) {
    const { timeout } = settings(options);
    const action = () => run(this.#source, this.#name, this.#firstLine);
    if (timeout === undefined) return action();
    const results = native.runWithin(
      requireInteger(timeout, 'options.timeout', 1, 2 ** 32 - 1),
      action,
    );
    if (results.length > 0) return results[0];
    const message = `Script execution timed out after ${timeout}ms`;
    throw codedError(Error, 'ERR_SCRIPT_EXECUTION_TIMEOUT', message);
  }

  /** @param {unknown} [options] */
  runInThisContext(options) {
    return this.#runWith(native.runScript, options);
  }

  /** @type {(context: object, options?: unknown) => unknown} */
  runInContext(context, options) {
    const realm = realms.get(context);
    if (!realm) throw invalidType('contextifiedObject', 'an vm.Context', context);
    return realm.enter((run) => this.#runWith(run, options));
  }

  /** @type {(sandbox?: object, options?: unknown) => unknown} */
  runInNewContext(sandbox, options) {
    return this.runInContext(createContext(sandbox), options);
  }
}

/** @type {(body: string, parameters?: string[], options?: any) => unknown} */
const compileFunction = (body, parameters = [], options = {}) => {
  requireType(body, 'string', 'code');
  const { parsingContext, contextExtensions = [] } = options;
  const scopes = contextExtensions.map(
    (/** @type {unknown} */ _, /** @type {number} */ i) => `with (this[${i}]) `,
  );
  const source = `(function () { ${scopes.join('')}return function (${parameters.join(', ')}) {${body}\n}; })`;
  const script = new Script(source, options);
  /** @type {any} */
  const make = parsingContext ? script.runInContext(parsingContext) : script.runInThisContext();
  return make.call(contextExtensions);
};

export const vm = withMissing(
  {
    Script,
    compileFunction,
    constants: {},
    createContext,
    /** @type {(source: string, options?: unknown) => Script} */
    createScript: (source, options) => new Script(source, options),
    isContext: (/** @type {object} */ object) => realms.has(object),
    /** @type {(source: string, context: object, options?: unknown) => unknown} */
    runInContext: (source, context, options) =>
      new Script(source, options).runInContext(context, options),
    /** @type {(source: string, sandbox?: object, options?: unknown) => unknown} */
    runInNewContext: (source, sandbox, options) =>
      new Script(source, options).runInNewContext(sandbox, options),
    /** @type {(source: string, options?: unknown) => unknown} */
    runInThisContext: (source, options) => new Script(source, options).runInThisContext(options),
  },
  'vm',
  'measureMemory',
);
