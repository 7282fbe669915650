// `mock`: functions that record their calls.

import { codedError, requireInteger, requireType, withMissing } from '../../errors.js';
import { inspect } from '../../inspect/inspect.js';
import { loadPart } from '../../lazy.js';

/** @typedef {{times?: number, getter?: boolean, setter?: boolean}} Options */

class MockFunctionContext {
  /** @type {object[]} */
  #calls = [];
  /** @type {Map<number, Function>} */
  #once = new Map();
  #original;
  #implementation;
  #times;
  #putBack;

  /**
   * @param {Function} original
   * @param {Function} implementation
   * @param {number} times
   * @param {() => void} [putBack] Undoes the replacing of a method.
   */
  constructor(original, implementation, times, putBack) {
    this.#original = original;
    this.#implementation = implementation;
    this.#times = times;
    this.#putBack = putBack;
  }

  /** @param {MockFunctionContext} mock */
  static functionFor(mock) {
    return new Proxy(mock.#original, {
      apply: (_, receiver, args) =>
        mock.#record(args, undefined, receiver, (run) => Reflect.apply(run, receiver, args)),
      construct: (target, args, made) =>
        mock.#record(args, target, undefined, (run) => Reflect.construct(run, args, made)),
      get: (target, key, receiver) => (key === 'mock' ? mock : Reflect.get(target, key, receiver)),
    });
  }

  /** @type {(args: unknown[], target: unknown, receiver: unknown, call: (run: Function) => any) => any} */
  #record(args, target, receiver, call) {
    const index = this.#calls.length;
    const run = this.#once.get(index) ?? this.#implementation;
    this.#once.delete(index);
    if (index + 1 === this.#times) this.restore();
    let result, error;
    try {
      return (result = call(run));
    } catch (thrown) {
      throw (error = thrown);
    } finally {
      const stack = new Error();
      const facts = {
        arguments: args,
        error,
        result,
        stack,
        target,
        this: target ? result : receiver,
      };
      this.#calls.push(Object.assign(Object.create(null), facts));
    }
  }

  get calls() {
    return [...this.#calls];
  }

  callCount() {
    return this.#calls.length;
  }

  /** @param {Function} implementation */
  mockImplementation(implementation) {
    requireType(implementation, 'function', 'implementation');
    this.#implementation = implementation;
  }

  /** @type {(implementation: Function, onCall?: number) => void} */
  mockImplementationOnce(implementation, onCall = this.#calls.length) {
    requireType(implementation, 'function', 'implementation');
    this.#once.set(requireInteger(onCall, 'onCall', this.#calls.length), implementation);
  }

  resetCalls() {
    this.#calls = [];
  }

  restore() {
    if (this.#putBack) this.#putBack();
    else this.#implementation = this.#original;
  }
}

/**
 * The options may come in place of any of the functions.
 * @type {(args: any[]) => [functions: (Function | undefined)[], options: Options]}
 */
const splitArguments = (args) => {
  const index = args.findIndex((argument) => typeof argument === 'object' && argument !== null);
  return index < 0 ? [args, {}] : [args.slice(0, index), args[index]];
};

/** @type {(object: object | null, name: PropertyKey) => PropertyDescriptor} */
const inheritedProperty = (object, name) =>
  object
    ? (Object.getOwnPropertyDescriptor(object, name) ??
      inheritedProperty(Object.getPrototypeOf(object), name))
    : {};

export class MockTracker {
  /** @type {MockFunctionContext[]} */
  #mocks = [];
  /** @type {any} */
  #timers;

  /** @type {(original: Function, implementation: Function, options: Options, putBack?: () => void) => Function} */
  #create(original, implementation, { times = Infinity }, putBack) {
    requireType(original, 'function', 'original');
    requireType(implementation, 'function', 'implementation');
    if (times !== Infinity) requireInteger(times, 'options.times', 1);
    const mock = new MockFunctionContext(original, implementation, times, putBack);
    this.#mocks.push(mock);
    return MockFunctionContext.functionFor(mock);
  }

  /** @param {unknown[]} args */
  fn(...args) {
    const [[original = function () {}, implementation = original], options] = splitArguments(args);
    return this.#create(original, implementation, options);
  }

  /** @type {(object: object, name: PropertyKey, ...rest: unknown[]) => Function} */
  method(object, name, ...rest) {
    if (typeof object !== 'function') requireType(object, 'object', 'object');
    const [[implementation], options] = splitArguments(rest);
    const property = inheritedProperty(object, name);
    const slot = options.getter ? 'get' : options.setter ? 'set' : 'value';
    const original = property[slot];
    if (typeof original !== 'function') {
      const message = `The argument 'methodName' must be a method. Received ${inspect(original)}`;
      throw codedError(TypeError, 'ERR_INVALID_ARG_VALUE', message);
    }
    const putBack = () => void Object.defineProperty(object, name, property);
    const mocked = this.#create(original, implementation ?? original, options, putBack);
    Object.defineProperty(object, name, { ...property, [slot]: mocked });
    return mocked;
  }

  /** @type {MockTracker['method']} */
  getter(object, name, ...rest) {
    const [[implementation], options] = splitArguments(rest);
    return this.method(object, name, implementation, { ...options, getter: true });
  }

  /** @type {MockTracker['method']} */
  setter(object, name, ...rest) {
    const [[implementation], options] = splitArguments(rest);
    return this.method(object, name, implementation, { ...options, setter: true });
  }

  get timers() {
    return (this.#timers ??= new (loadPart('node/test/mock-timers.js').MockTimers)());
  }

  restoreAll() {
    for (const mock of this.#mocks.toReversed()) mock.restore();
  }

  reset() {
    this.restoreAll();
    this.#timers?.reset();
    this.#mocks = [];
  }
}
withMissing(MockTracker.prototype, 'mock', 'module');
