// Gives the engine V8's JSON errors, call sites, sorting, `RegExp.$1` and `Atomics`. The glue
// rewords the engine's other errors.

import { loadPart, withLazy } from './lazy.js';
import { native } from './native.js';
import { sortAsV8 } from './sort.js';

/** @typedef {typeof globalThis} Realm Its global object. */

const DRIVER_FILE = /^(?:\/usr\/lib\/belljar\/|(?:commonjs|json|node):|<imports-)/;

/** @param {Realm} realm */
function rewordJsonErrors({ JSON, SyntaxError, TypeError }) {
  const { parse, stringify } = JSON;
  const wrappers = {
    /** @type {typeof JSON.parse} */
    parse(text, reviver) {
      try {
        return parse(text, reviver);
      } catch (error) {
        const message =
          error instanceof SyntaxError && loadPart('json-errors.js').describeBadJson(`${text}`);
        throw message ? new SyntaxError(message) : error;
      }
    },
    /** @type {(value: unknown, replacer?: any, space?: any) => string} */
    stringify(value, replacer, space) {
      try {
        return stringify(value, replacer, space);
      } catch (error) {
        if (
          error instanceof TypeError &&
          error.message === 'Converting circular structure to JSON'
        ) {
          error.message += loadPart('json-errors.js').describeCircle(value);
        }
        throw error;
      }
    },
  };
  Object.assign(JSON, wrappers);
}

/**
 * What V8's call sites have besides. The engine keeps no receiver.
 * @type {Record<string, (this: any) => unknown>}
 */
const CALL_SITE = {
  getEvalOrigin: () => undefined,
  getMethodName: () => null,
  getPromiseIndex: () => null,
  getThis: () => undefined,
  getTypeName: () => null,
  isAsync: () => false,
  isEval: () => false,
  isPromiseAll: () => false,
  isToplevel: () => true,
  getScriptNameOrSourceURL() {
    return this.getFileName();
  },
  toString() {
    const place = `${this.getFileName()}:${this.getLineNumber()}:${this.getColumnNumber()}`;
    return this.getFunctionName() ? `${this.getFunctionName()} (${place})` : place;
  },
};

/**
 * `Error.prepareStackTrace` is shown only the user's frames.
 * @param {Realm} realm
 */
function filterCallSites({ Error }) {
  const install = /** @type {Function} */ (
    Object.getOwnPropertyDescriptor(Error, 'prepareStackTrace')?.set
  );
  /** @type {any} */
  let prepare;
  /** @type {(error: unknown, sites: any[]) => unknown} */
  const filtered = (error, sites) => {
    if (sites.length > 0) Object.assign(Object.getPrototypeOf(sites[0]), CALL_SITE);
    return prepare(
      error,
      sites.filter((site) => site.getFileName() && !DRIVER_FILE.test(site.getFileName())),
    );
  };
  Object.defineProperty(Error, 'prepareStackTrace', {
    get: () => prepare,
    set(value) {
      prepare = value;
      install.call(Error, typeof value === 'function' ? filtered : undefined);
    },
  });
}

// In the glue's order.
const MATCH_PARTS =
  "lastMatch,$& $1 $2 $3 $4 $5 $6 $7 $8 $9 lastParen,$+ leftContext,$` rightContext,$' input,$_";

/** @param {Realm} realm */
export function completeEngine(realm) {
  rewordJsonErrors(realm);
  filterCallSites(realm);
  sortAsV8(realm);
  for (const [span, names] of MATCH_PARTS.split(' ').entries()) {
    // Code that saves and restores `RegExp.input` must not fail in strict mode.
    const accessor = { get: () => native.lastMatch(span), set() {}, configurable: true };
    for (const name of names.split(',')) Object.defineProperty(realm.RegExp, name, accessor);
  }
  withLazy(realm, 'atomics.js', 'Atomics', false);
}
