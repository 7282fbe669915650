// A `vm` context: a realm of its own, whose globals stand for the properties of an object.

import { completeEngine } from '../engine.js';
import { defineLazily } from '../lazy.js';
import { native } from '../native.js';

/** @import { RunScript } from '../native.js' */

const NOT_IN_V8 = ['DOMException', 'atob', 'btoa', 'performance', 'queueMicrotask'];
const CONSOLE_METHODS = ['debug', 'error', 'info', 'log', 'warn'];

/** @type {(from: object, to: object, pattern: RegExp) => void} */
const share = (from, to, pattern) => {
  for (const [name, property] of Object.entries(Object.getOwnPropertyDescriptors(from))) {
    if (pattern.test(name)) Object.defineProperty(to, name, property);
  }
};

/**
 * Gives a bare realm what the driver has added to the first: stacks, locales and time zones.
 * @param {any} global
 */
function furnish(global) {
  for (const name of NOT_IN_V8) delete global[name];
  completeEngine(global);
  share(Error, global.Error, /^captureStackTrace$/);
  share(Error.prototype, global.Error.prototype, /^stack$/);
  global.Error.stackTraceLimit = Reflect.get(Error, 'stackTraceLimit');
  for (const { name, prototype } of [Array, BigInt, Number, String]) {
    share(prototype, global[name].prototype, /locale/i);
  }
  global.Date = Date;
  defineLazily(global, 'Intl', () => Reflect.get(globalThis, 'Intl'), false);
  // V8's own console writes only to a debugger.
  const makeConsole = () => Object.fromEntries(CONSOLE_METHODS.map((name) => [name, () => {}]));
  defineLazily(global, 'console', makeConsole, false);
}

/** @type {(object: object | null) => (string | symbol)[]} */
const inheritedKeys = (object) =>
  object && Object.getPrototypeOf(object)
    ? [
        ...Reflect.ownKeys(object).filter((key) => key !== 'constructor'),
        ...inheritedKeys(Object.getPrototypeOf(object)),
      ]
    : [];

/** @type {WeakMap<object, Realm>} */
export const realms = new WeakMap();

export class Realm {
  #sandbox;
  #run = native.newRealm();
  #global = this.#run('globalThis', '', 1);
  #builtIn;
  /** @type {object | undefined} */
  #proxy;
  /** @type {Set<string | symbol>} */
  #linked = new Set();

  /** @param {any} sandbox */
  constructor(sandbox) {
    this.#sandbox = sandbox;
    furnish(this.#global);
    this.#builtIn = new Set(Reflect.ownKeys(this.#global));
  }

  /** @param {string | symbol} key */
  #linkOne(key) {
    const [sandbox, global] = [this.#sandbox, this.#global];
    this.#linked.add(key);
    const isForwarded = Reflect.defineProperty(global, key, {
      get: () => sandbox[key],
      set(value) {
        Reflect.set(sandbox, key, value);
      },
      enumerable: Object.prototype.propertyIsEnumerable.call(sandbox, key),
      configurable: true,
    });
    // What `var` and `function` declare cannot be redefined, and is copied instead.
    if (!isForwarded) Reflect.set(global, key, sandbox[key]);
  }

  #link() {
    const sandbox = this.#sandbox;
    for (const key of this.#linked)
      if (!(key in sandbox)) Reflect.deleteProperty(this.#global, key);
    this.#linked.clear();
    const inherited = inheritedKeys(Object.getPrototypeOf(sandbox));
    for (const key of [...Reflect.ownKeys(sandbox), ...inherited]) this.#linkOne(key);
  }

  /** The global object as a script hands it out. It sees what the sandbox gains between runs. */
  #outside() {
    /** @type {(operation: (global: object, key: string | symbol) => any) => typeof operation} */
    const linking = (operation) => (global, key) => {
      if (!(key in global) && key in this.#sandbox) this.#linkOne(key);
      return operation(global, key);
    };
    const proxy = new Proxy(this.#global, { get: linking(Reflect.get), has: linking(Reflect.has) });
    realms.set(proxy, this);
    return proxy;
  }

  #copyBack() {
    const [sandbox, global] = [this.#sandbox, this.#global];
    for (const key of this.#linked) if (!(key in global)) Reflect.deleteProperty(sandbox, key);
    for (const key of Reflect.ownKeys(global)) {
      const property = Object.getOwnPropertyDescriptor(global, key) ?? {};
      if (!('value' in property) || (this.#builtIn.has(key) && !this.#linked.has(key))) continue;
      Reflect.set(sandbox, key, property.value);
      this.#linked.add(key);
    }
  }

  /** @type {(action: (run: RunScript) => unknown) => unknown} */
  enter(action) {
    this.#link();
    try {
      const result = action(this.#run);
      return result === this.#global ? (this.#proxy ??= this.#outside()) : result;
    } finally {
      this.#copyBack();
    }
  }
}
