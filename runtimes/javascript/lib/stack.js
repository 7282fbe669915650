// Makes `error.stack` read as in Node: a heading, then the cell's own frames.

import { sourcePosition } from './listings.js';
import { native } from './native.js';

// The driver, the commands that call it, and the stand-ins that it writes for `import`.
const NOT_THE_USERS =
  /^(?:\/usr\/lib\/belljar\/|\/usr\/bin\/ts(?:x|-node)$|(?:commonjs|json|node):|<null>$|<imports-)/;
const FRAME = /^ {4}at (?:(.*?) \((.*):(\d+):(\d+)\)|(.*):(\d+):(\d+))$/;

const engineStack = /** @type {() => unknown} */ (
  Object.getOwnPropertyDescriptor(Error.prototype, 'stack')?.get
);
const engineCapture = /** @type {any} */ (Error).captureStackTrace;
const errorToString = Error.prototype.toString;

/** @typedef {{text: string, file: string, line: number, column: number}} Frame */

/**
 * @param {unknown} stack
 * @param {boolean} isRaw Whether it comes straight from the engine, which knows only the code it ran.
 * @returns {Frame[]}
 */
export function userFrames(stack, isRaw = false) {
  if (typeof stack !== 'string') return [];
  return stack.split('\n').flatMap((text) => {
    const match = FRAME.exec(text);
    if (!match) return [];
    const [file, ...position] = match[2] ? match.slice(2, 5) : match.slice(5);
    if (NOT_THE_USERS.test(file)) return [];
    const given = position.map(Number);
    const [line, column] = (isRaw ? sourcePosition(file, given[0], given[1]) : given) ?? [];
    if (line === undefined || column === undefined) return [];
    const place = `${file}:${line}:${column}`;
    const isNamed = match[1] && match[1] !== '<eval>' && match[1] !== '<anonymous>';
    text = isNamed ? `    at ${match[1]} (${place})` : `    at ${place}`;
    return [{ text, file, line, column }];
  });
}

/** @type {(error: object, value: unknown) => void} */
const storeStack = (error, value) => {
  Reflect.defineProperty(error, 'stack', { value, writable: true, configurable: true });
};

/** @type {(error: any, raw: unknown) => unknown} */
const present = (error, raw) => {
  if (/** @type {any} */ (Error).prepareStackTrace) return raw;
  const heading =
    error.code === 'ERR_ASSERTION'
      ? `${error.name} [${error.code}]: ${error.message}`
      : errorToString.call(error);
  return [heading, ...userFrames(raw, true).map((frame) => frame.text)].join('\n');
};

export function installStacks() {
  // The driver's frames count towards the limit before they are left out.
  /** @type {any} */ (Error).stackTraceLimit = 30;

  // As in V8, the heading is fixed when it is first read, so it has a subclass's name.
  Object.defineProperty(Error.prototype, 'stack', {
    get() {
      if (native.className(this) !== 'Error') return undefined;
      const stack = present(this, engineStack.call(this));
      storeStack(this, stack);
      return stack;
    },
    set(value) {
      storeStack(this, value);
    },
  });

  /** @type {(target: object, above?: Function) => void} */
  const captureStackTrace = (target, above) => {
    // It has to see the target's own name and message.
    if (/** @type {any} */ (Error).prepareStackTrace) return engineCapture(target, above);
    const holder = { stack: '' };
    engineCapture(holder, above);
    Object.defineProperty(target, 'stack', {
      get() {
        const stack = present(target, holder.stack);
        storeStack(target, stack);
        return stack;
      },
      set(value) {
        storeStack(target, value);
      },
      configurable: true,
    });
  };
  Object.defineProperty(Error, 'captureStackTrace', { value: captureStackTrace });
}
